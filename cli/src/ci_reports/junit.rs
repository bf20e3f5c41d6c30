//! JUnit XML: a test for each operator, and one for the run if that failed.

use std::io;

use npufuzz_coordinator::listing::{counted, title};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{Operator, Report};
use crate::finding_detail::detail;

const SUITE: &str = "npufuzz";
const FAILURE: &str = "failure";
const ERROR: &str = "error";
const SKIPPED: &str = "skipped";

struct Test<'a> {
    name: &'a str,
    seconds: f64,
    /// `None` for a pass.
    problem: Option<Problem>,
    output: String,
}

struct Problem {
    element: &'static str,
    kind: &'static str,
    message: String,
    text: String,
}

pub(super) fn render(report: &Report<'_>) -> io::Result<Vec<u8>> {
    let mut tests = Vec::from_iter(report.operators.iter().map(|(name, it)| Test::of(name, it)));
    tests.extend(report.error.iter().map(|error| Test {
        name: "run",
        seconds: 0.0,
        problem: Some(Problem::new(ERROR, "run-failed", error)),
        output: String::new(),
    }));
    let count = |element| {
        let problems = tests.iter().filter_map(|test| test.problem.as_ref());
        problems.filter(|problem| problem.element == element).count().to_string()
    };
    let totals = [
        ("name", SUITE.to_owned()),
        ("tests", tests.len().to_string()),
        ("failures", count(FAILURE)),
        ("errors", count(ERROR)),
        ("time", format!("{:.3}", report.seconds)),
    ];
    let totals = totals.each_ref().map(|(name, value)| (*name, value.as_str()));
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").with_attributes(totals).write_inner_content(|xml| {
        let suite = xml.create_element("testsuite").with_attributes(totals);
        suite.with_attribute((SKIPPED, count(SKIPPED).as_str())).write_inner_content(|xml| {
            write_properties(xml, &report.properties)?;
            tests.iter().try_for_each(|test| test.write(xml))
        })?;
        Ok(())
    })?;
    Ok(xml.into_inner())
}

fn write_properties(xml: &mut Writer<Vec<u8>>, properties: &[(&str, String)]) -> io::Result<()> {
    xml.create_element("properties").write_inner_content(|xml| {
        properties.iter().try_for_each(|(name, value)| {
            let property = xml.create_element("property");
            property.with_attributes([("name", *name), ("value", value)]).write_empty().map(drop)
        })
    })?;
    Ok(())
}

impl<'a> Test<'a> {
    fn of(name: &'a str, operator: &Operator<'_>) -> Self {
        let Operator { cases, seconds, gap, failures, known, suspects, .. } = operator;
        let failure = failures.first().map(|worst| {
            let more = failures.len() - 1;
            let more = if more > 0 { format!(" (and {more} more)") } else { String::new() };
            let text = Vec::from_iter(failures.iter().map(|finding| detail(finding))).join("\n");
            Problem { text, ..Problem::new(FAILURE, worst.kind.name(), &(title(worst) + &more)) }
        });
        let element = if operator.is_gap_an_error { ERROR } else { SKIPPED };
        let mut output = vec![counted(cases, "case")];
        output.extend(known.iter().map(|it| format!("not new: {} {}", it.id, title(it))));
        output.extend((*suspects > 0).then(|| counted(suspects, "suspect finding")));
        let problem = failure.or_else(|| Some(Problem::new(element, "untested", gap.as_ref()?)));
        Self { name, seconds: *seconds, problem, output: output.join("\n") }
    }

    fn write(&self, xml: &mut Writer<Vec<u8>>) -> io::Result<()> {
        let (name, time) = (legal(self.name), format!("{:.3}", self.seconds));
        let attributes = [("name", name.as_str()), ("classname", SUITE), ("time", &time)];
        xml.create_element("testcase").with_attributes(attributes).write_inner_content(|xml| {
            if let Some(Problem { element, kind, message, text }) = &self.problem {
                xml.create_element(*element)
                    .with_attribute(("message", legal(message).as_str()))
                    .with_attributes((*element != SKIPPED).then_some(("type", *kind)))
                    .write_text_content(BytesText::new(&legal(text)))?;
            }
            let output = xml.create_element("system-out");
            output.write_text_content(BytesText::new(&legal(&self.output))).map(drop)
        })?;
        Ok(())
    }
}

impl Problem {
    fn new(element: &'static str, kind: &'static str, text: &str) -> Self {
        let message = text.lines().next().unwrap_or_default().to_owned();
        Self { element, kind, message, text: text.to_owned() }
    }
}

/// XML cannot hold these characters, even escaped.
fn legal(text: &str) -> String {
    let is_illegal =
        |it: char| it.is_control() && it != '\n' || matches!(it, '\u{fffe}' | '\u{ffff}');
    text.replace(is_illegal, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_error_text_stays_text() {
        let error = Some("</error>]]> & \"\u{1b}\0\u{ffff}\nmore".to_owned());
        let xml =
            String::from_utf8(render(&Report { error, ..Report::default() }).unwrap()).unwrap();
        let document = roxmltree::Document::parse(&xml).unwrap();
        let error = document.descendants().find(|node| node.has_tag_name(ERROR)).unwrap();
        assert_eq!(error.attribute("message"), Some("</error>]]> & \"   "));
        assert_eq!(error.text(), Some("</error>]]> & \"   \nmore"));
    }
}
