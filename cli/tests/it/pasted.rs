//! Cases that are pasted or uploaded on the pages.

use serde_json::{Value, json};

use crate::processes::{Farm, fetch};
use crate::support::{wait_for, word};
use crate::triage::{repeat, sampling};

fn form(field: &str, text: &str) -> String {
    format!("--B\r\nContent-Disposition: form-data; name=\"{field}\"\r\n\r\n{text}\r\n--B--\r\n")
}

/// The status and the text of the page that a browser ends on.
fn post(farm: &Farm, field: &str, text: &str, site: &str) -> (u16, String) {
    let body = form(field, text);
    let request = ureq::post(format!("{}/triage", farm.http)).config().proxy(None);
    let request = request.http_status_as_error(false).build().header("sec-fetch-site", site);
    let reply = request.content_type("multipart/form-data; boundary=B").send(body).unwrap();
    (reply.status().as_u16(), reply.into_body().read_to_string().unwrap())
}

fn finished(farm: &Farm, campaign: u32) -> String {
    let page = || fetch(&format!("{}/triage/{campaign}", farm.http));
    wait_for("the end of the triage", || page().filter(|page| page.contains("badge finished")))
}

#[test]
fn a_pasted_case_leads_to_its_finding_also_across_a_restart() {
    let mut farm = Farm::start();
    // So many values travel as a blob.
    let mut call = sampling(&[3, 0], 9000);
    call["args"]["logits"]["values"] = Value::from_iter((0..18_000).map(|at| at % 7));
    assert_eq!(post(&farm, "cases", &format!("{call:#}"), "same-origin").0, 200);
    farm.coordinator.end_with(rustix::process::Signal::TERM);
    farm.restart();
    let _agent = farm.agent("--devices 0", &[("NPUFUZZ_SIM_BUGS", "top-k-zero")]);
    let page = finished(&farm, 1);
    let finding = &farm.list("findings")[0];
    assert!(page.contains(&format!("/findings/{}", word(&finding["id"]))), "{page}");
    assert_eq!(finding["case"]["args"]["logits"]["shape"], json!([1, 8193]));

    let hostile = json!({"operator": "<img src=x>", "args": {}});
    let file = format!("{}\r\n{hostile}\r\n", repeat([2, 4], [6, 4]));
    assert_eq!(post(&farm, "file", &file, "same-origin").0, 200);
    let page = finished(&farm, 2);
    assert!(page.contains("the caller's fault") && page.contains("no finding"), "{page}");
    assert!(page.contains("&lt;img") && !page.contains("<img"), "{page}");
}

#[test]
fn the_form_reads_no_file_and_takes_nothing_huge_or_foreign() {
    let farm = Farm::start();
    let mut call = repeat([2, 4], [6, 8]);
    assert_eq!(post(&farm, "cases", &call.to_string(), "cross-site").0, 403);
    call["args"]["self"]["file"] = "farm.toml".into();
    // Only its last byte is too much, so it is sent whole before it is refused.
    let huge = " ".repeat((16 << 20) + 4097 - form("cases", "").len());
    for (text, refusal, cause) in [
        (call.to_string(), 400, "only a case in a file"),
        (huge, 413, "past the limit"),
        (String::new(), 400, "paste cases"),
    ] {
        let (status, page) = post(&farm, "cases", &text, "same-origin");
        assert!(status == refusal && page.contains(cause), "{status} {page}");
    }
    assert_eq!(farm.list("campaign list").len(), 0);
}
