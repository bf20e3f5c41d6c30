use std::fs;

use crate::browser::Browser;
use crate::drafts::{find, planted};
use crate::processes::Farm;
use crate::support::{json, text, wait_for};

const HOSTILE: &str = "<script>alert(1)</script>\"'><img src=x>";

#[test]
fn hostile_text_stays_text_on_every_page() {
    let farm = Farm::start();
    let log = farm.folder.path().join("log");
    fs::write(
        &log,
        format!(
            "====== ERROR: {HOSTILE}\n====== at 0x0 on GM in Op'>&x\n====== #0 ``` {HOSTILE}\n"
        ),
    )
    .unwrap();
    let findings = json(farm.command("ingest").arg(&log));
    let page = format!("/findings/{}", findings[0]["id"].as_str().unwrap());
    let reflected = "/findings?operator=%22%3E%3Cimg%20src=x%3E";
    for path in [
        "/findings",
        &page,
        reflected,
        "/findings/%3Cimg%20src=x%3E",
        "/operators/%3Cimg%20src=x%3E",
    ] {
        let request =
            ureq::get(format!("{}{path}", farm.http)).config().http_status_as_error(false).build();
        let html = request.call().unwrap().into_body().read_to_string().unwrap();
        assert!(
            html.contains("&lt;img") && !html.contains("<img") && !html.contains("<script"),
            "{html}"
        );
    }
}

#[test]
fn a_page_from_before_a_merge_dismisses_nothing_and_one_suppression_goes_alone() {
    let farm = Farm::start();
    let errors = ["read", "write"].map(|access| {
        format!("====== ERROR: illegal {access} of size 4\n====== at 0x0 on GM in Op\n\n")
    });
    fs::write(farm.folder.path().join("log"), errors.concat()).unwrap();
    let findings = farm.list("ingest log");
    let [first, second] = [0, 1].map(|at| findings[at]["id"].as_str().unwrap());
    let post = |path: &str, form: &[(&str, &str)]| {
        let request = ureq::post(format!("{}{path}", farm.http)).config().proxy(None);
        let request = request.http_status_as_error(false).max_redirects(0).build();
        request.send_form(form.iter().copied()).unwrap().status().as_u16()
    };
    let dismiss = |id: &str, holds| {
        post(
            &format!("/findings/{id}"),
            &[("action", "dismiss"), ("reason", "why"), ("holds", holds)],
        )
    };
    text(&mut farm.command(&format!("merge {first} --into {second}")));
    assert_eq!([dismiss(first, ""), dismiss(second, "")], [400, 400]);
    assert_eq!(farm.list("findings")[0]["status"], "new");
    let approve =
        |holds| post(&format!("/findings/{second}"), &[("action", "approve"), ("holds", holds)]);
    assert_eq!([approve(""), approve(first)], [400, 303]);
    let page_of_the_part = crate::processes::fetch(&format!("{}/findings/{first}", farm.http));
    assert!(page_of_the_part.unwrap().contains(&format!("action=\"/findings/{second}\"")));

    for operators in ["O*", "*"] {
        text(&mut farm.command(&format!("suppress true --operators {operators} --reason why")));
    }
    let removal = [("expression", "true"), ("operators", "*"), ("kind", "")];
    assert_eq!([post("/suppressions", &removal), post("/suppressions", &removal)], [303, 400]);
    assert_eq!(farm.list("findings")[0]["status"], "dismissed");
    assert_eq!(dismiss(second, first), 303);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_user_reads_a_finding_and_dismisses_it() {
    let folder = tempfile::tempdir().unwrap();
    find(
        &["ascend-quant-rank", "repeat-early-return", "top-k-zero", "fake-quant-tail"].map(planted),
        &folder.path().join("state"),
    );
    let (farm, browser) = (Farm::start_in(folder, ""), Browser::start());
    let shows = |selector: &str, text: &str| {
        wait_for(text, || {
            browser.texts(selector).iter().any(|shown| shown.contains(text)).then_some(())
        });
    };
    browser.open(&farm.http);
    browser.click("nav a[href='/findings']");
    shows("h1", "Findings");
    browser.screenshot("findings");
    let mut kinds = browser.texts("tbody td:nth-child(4)");
    kinds[1..].sort();
    let lax = "invalid-accepted";
    assert_eq!(kinds, ["device-fault", lax, lax, "out-of-bounds-write"], "the worst comes first");

    browser.type_into("input[name=operator]", "fakequant\n");
    wait_for("the filter", || (browser.texts("tbody tr").len() == 1).then_some(()));
    browser.click("tbody a");
    shows("h1", "out-of-bounds-write");
    browser.screenshot("finding");
    for part in [
        "svg circle.fails",
        "svg circle.passes",
        "pre.bytes mark",
        "article table",
        "a[href$='draft.tar']",
    ] {
        assert!(!browser.texts(part).is_empty(), "{part}");
    }
    browser.click("button[value=blame-page]");
    shows("article h3", "[Documentation|文档反馈]");
    browser.type_into("input[name=reason]", &format!("{HOSTILE}\n"));
    shows("p.note", HOSTILE);
    shows(".badge", "dismissed");

    let _agent = farm.agent("", &[]);
    text(&mut farm.command("campaign start --operators aclnnRepeat"));
    browser.click("nav a[href='/campaigns']");
    shows(".badge", "running");
    browser.click("form[action$=pause] button");
    shows(".badge", "paused");
    browser.screenshot("campaign");
    for (page, text) in [("devices", "Ascend910B"), ("operators", "aclnnTopKTopPSample")] {
        wait_for(text, || {
            browser.open(&format!("{}/{page}", farm.http));
            browser.texts("td").iter().any(|cell| cell.contains(text)).then_some(())
        });
        browser.screenshot(page);
    }
}
