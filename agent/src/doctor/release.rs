//! Whether the contracts describe the installed release, and where its pages are to be had.

use std::collections::BTreeSet;

use npufuzz_sandbox::Release;

use super::Check;

const REPOSITORIES: &str = "ops-math ops-nn ops-cv ops-transformer";
/// No pages of an earlier release were published.
const OLDEST: [u32; 2] = [8, 5];
/// The releases whose tag all four repositories have. That of 9.1.0 is missing from one.
const TAGGED: [&str; 9] = [
    "8.5.0-beta.1",
    "8.5.0",
    "9.0.0-beta.1",
    "9.0.0-beta.2",
    "9.0.0-rc.1",
    "9.0.0",
    "9.0.1",
    "9.1.0-beta.1",
    "9.1.0-beta.3",
];

/// `described` has the release of each usable contract that names one. Some always differ, since no
/// release has a page for every operator, so most of them decide.
pub(super) fn compare(described: Vec<&str>, installed: Option<&str>) -> Check {
    let Some((name, series)) = installed.and_then(|name| Some((name, Release::series(name)?)))
    else {
        let detail =
            "the installation does not name its release, so the contracts may describe another";
        return Check::warning("release", detail, import_commands(None));
    };
    let count_of =
        |wanted| described.iter().filter(|it| Release::series(it) == Some(wanted)).count();
    let (all, own) = (described.len(), count_of(series));
    if own * 2 >= all {
        let detail =
            format!("{} of {all} contracts describe another release than {name}", all - own);
        return Check::ok("release", detail);
    }
    let others: BTreeSet<_> =
        described.iter().copied().filter(|it| Release::series(it) != Some(series)).collect();
    let detail = format!(
        "contracts describe CANN {}, but {name} is installed; where they differ, findings stay suspect",
        Vec::from_iter(others).join(" and ")
    );
    let remedy = match series < OLDEST && count_of(OLDEST) * 2 >= all {
        true => "No pages are closer to it than these. Campaigns can run as they are".to_owned(),
        false => import_commands(installed),
    };
    Check::warning("release", detail, remedy)
}

/// Nothing that the installation says goes into the commands, which users paste.
pub(super) fn import_commands(installed: Option<&str>) -> String {
    let series = installed.and_then(Release::series);
    let tagged = TAGGED.iter().find(|tag| Some(**tag) == installed);
    let (which, reference) = match (tagged, series) {
        (Some(tag), _) => ("the installed release", Some(format!("v{tag}"))),
        (_, Some(series)) if series < OLDEST => {
            ("8.5, the oldest release that has any", Some(format!("v{}", TAGGED[0])))
        }
        (_, Some([8, _])) => ("8.5", Some("v8.5.0".to_owned())),
        (_, Some([9, 0])) => ("9.0", Some("v9.0.1".to_owned())),
        (_, Some([9, 1])) => ("9.1", Some("9.1.0".to_owned())),
        _ => ("the latest release, or pick a tag for `-b` from `git ls-remote --tags`", None),
    };
    let name = reference.as_deref().unwrap_or("latest").trim_start_matches('v');
    let branch = reference.as_ref().map(|it| format!(" -b {it}")).unwrap_or_default();
    format!(
        "Import the pages of {which}, and add `--corpus contracts-{name}` to each command:\n  \
         for name in {REPOSITORIES}; do git clone --depth 1{branch} https://gitcode.com/cann/$name.git; done\n  \
         npufuzz import {REPOSITORIES} --out contracts-{name}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::Grade;

    #[test]
    fn each_release_gets_a_tag_or_branch_that_exists() {
        for (installed, clone) in [
            ("8.2.0.0.201", "1 -b v8.5.0-beta.1 "),
            ("8.3.RC1", "1 -b v8.5.0-beta.1 "),
            ("8.5.0.alpha001", "1 -b v8.5.0 "),
            ("8.5.2", "1 -b v8.5.0 "),
            ("9.0.0-beta.2", "1 -b v9.0.0-beta.2 "),
            ("9.0.0", "1 -b v9.0.0 "),
            ("9.0.T501", "1 -b v9.0.1 "),
            ("9.1.0", "1 -b 9.1.0 "),
            ("9.2.0; reboot", "1 https"),
        ] {
            let commands = import_commands(Some(installed));
            assert!(commands.contains(clone) && !commands.contains("reboot"), "{commands}");
        }
    }

    #[test]
    fn a_remedy_that_was_followed_is_not_given_again() {
        let imported = || vec!["8.5.0-beta.1", "8.5.0-beta.1", "9.1.0"];
        assert_eq!(compare(imported(), Some("8.5.0")).grade, Grade::Ok);
        assert!(compare(imported(), Some("9.1.0")).remedy.unwrap().contains("git clone"));
        assert!(!compare(imported(), Some("8.2.RC1")).remedy.unwrap().contains("git clone"));
    }
}
