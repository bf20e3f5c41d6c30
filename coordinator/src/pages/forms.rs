//! The forms on a finding's page. Each is there only if it can work.

use maud::{Markup, html};
use npufuzz_model::{Assessed, RegionState, ReproducerState, Status};
use npufuzz_report::{
    Filing, FilingConfig, FilingState, Service, Template, is_confirmed, is_memory_safety,
};

use crate::listing::{region_expression, title};

pub(super) struct Forms<'a> {
    pub finding: &'a Assessed,
    /// The open findings of the same operator.
    pub neighbours: Vec<&'a Assessed>,
    pub is_dismissed_by_hand: bool,
    pub filing: &'a Filing,
    pub config: Option<&'a FilingConfig>,
    pub is_filed_for_group: bool,
    pub has_draft: bool,
}

impl Forms<'_> {
    pub fn render(&self) -> Markup {
        let finding = self.finding;
        let is_dismissed = finding.status == Status::Dismissed;
        html! {
            @if self.has_draft && !is_dismissed { (self.filing()) }
            @if !is_dismissed {
                (self.form(html! { (self.holds()) (field("reason", "why this is no bug")) (button("dismiss", "dismiss")) }))
                (self.suppression())
            } @else if self.is_dismissed_by_hand {
                (self.form(button("reopen", "reopen")))
            } @else {
                p.quiet { "A " a href="/findings#suppressions" { "suppression" } " or a changed contract has dismissed it, and taking that back reopens it." }
            }
            @if !self.neighbours.is_empty() { (self.merge()) }
            @if !finding.merged.is_empty() {
                (self.form(html! {
                    select name="part" aria-label="merged finding" { @for id in &finding.merged { option { (id) } } }
                    (button("unmerge", "unmerge"))
                }))
            }
        }
    }

    fn merge(&self) -> Markup {
        self.form(html! {
            input.wide name="into" list="neighbours" placeholder="id of the same bug" aria-label="id of the same bug" required;
            datalist #neighbours {
                @for other in &self.neighbours { option value=(other.id) { (title(other).replace('`', "")) } }
            }
            (button("merge", "merge into it"))
        })
    }

    /// A region that may be too wide would dismiss other bugs, so it is not offered.
    fn suppression(&self) -> Markup {
        let is_partial = self.finding.assessment.region_state == Some(RegionState::Partial);
        let region = region_expression(self.finding).filter(|_| !is_partial);
        self.form(html! {
            input.wide name="expression" value=[region] placeholder="expression" aria-label="expression" required;
            input name="reason" placeholder="why" aria-label="why" required;
            (button("suppress", "suppress in this operator"))
        })
    }

    fn filing(&self) -> Markup {
        let Filing { approved, template, state, .. } = self.filing;
        let is_sent = matches!(state, FilingState::Sending { .. } | FilingState::Filed(_));
        let is_refused = matches!(state, FilingState::Refused { .. });
        let is_public = self.config.is_some_and(|config| config.service == Service::GitHub);
        let may_be_filed = !is_sent && is_confirmed(self.finding);
        let sending = self.sending();
        html! {
            @if is_public && may_be_filed {
                p.note {
                    "An issue on GitHub is public: anyone can read it, and its reproducer."
                    @if is_memory_safety(self.finding) { " This finding may be a vulnerability, so consider the private e-mail in its draft." }
                }
            }
            (self.form(html! {
                (self.holds())
                @if let Ok((action, label)) = sending { (button(action, label)) }
                @if may_be_filed && is_refused { (button("approve", "approve for another try")) }
                @else if may_be_filed && !approved { (button("approve", "approve for filing")) }
                @if *approved && !is_sent { (button("disapprove", "withdraw approval")) }
                @if !is_sent {
                    @if *template == Template::Bug { (button("blame-page", "make it a documentation report")) }
                    @else { (button("blame-library", "make it a bug report")) }
                }
            }))
            @if let Err(Some(obstacle)) = sending { p.quiet { (obstacle) } }
        }
    }

    /// The action and label of the button that talks to the tracker, or what keeps it away.
    fn sending(&self) -> Result<(&'static str, &'static str), Option<&'static str>> {
        let (finding, Filing { approved, state, .. }) = (self.finding, self.filing);
        let Some(config) = self.config else {
            return Err(Some(
                "Filing is off, since the coordinator's configuration has no [filing] table.",
            ));
        };
        let reproducer = finding.assessment.reproducer;
        let is_held = matches!(state, FilingState::Held { .. }) || finding.known_issue.is_some();
        Err(Some(match state {
            _ if config.dry_run => "Filing is set to a dry run, and sends nothing.",
            FilingState::Sending { .. } => return Ok(("file", "check whether it arrived")),
            FilingState::Filed(filed) => {
                let newest = finding.evidence.iter().rfind(|evidence| evidence.shown());
                let is_untold = newest.is_some_and(|it| !filed.commented.contains(&it.build.id));
                let is_due = finding.status == Status::Regressed && is_untold;
                return is_due.then_some(("file", "report the regression")).ok_or(None);
            }
            _ if !is_confirmed(finding) => "Only confirmed findings are filed.",
            _ if reproducer == Some(ReproducerState::Fails) => {
                "Its reproducer does not reproduce it, so it is not filed."
            }
            _ if finding.simulated && !config.simulated => {
                "No device has shown it, and this farm does not file simulated findings."
            }
            _ if self.is_filed_for_group => "Another finding's issue stands for its group.",
            FilingState::Refused { .. } => "To file it again, press “approve for another try”.",
            _ if !approved && is_held => {
                "An issue may already report it. If that is another bug, press “approve for filing”."
            }
            _ if !approved && is_memory_safety(finding) => {
                "It may be a vulnerability: send the private e-mail in its draft, or press “approve for filing”."
            }
            _ if reproducer == Some(ReproducerState::Pending) => {
                "An agent has yet to run its reproducer."
            }
            _ => return Ok(("file", "file now")),
        }))
    }

    /// The page may have been opened under the id of a part.
    fn form(&self, controls: Markup) -> Markup {
        html! { form.row method="post" action={ "/findings/" (self.finding.id) } { (controls) } }
    }

    fn holds(&self) -> Markup {
        html! { input type="hidden" name="holds" value=(self.finding.merged.join(" ")); }
    }
}

fn field(name: &str, hint: &str) -> Markup {
    html! { input.wide name=(name) placeholder=(hint) aria-label=(hint) required; }
}

fn button(action: &str, label: &str) -> Markup {
    html! { button name="action" value=(action) { (label) } }
}
