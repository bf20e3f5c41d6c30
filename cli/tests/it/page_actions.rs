//! The pages as a user works them, in Chromium.

use std::fs;

use crate::browser::Browser;
use crate::drafts::{find, planted};
use crate::filing::tracker::{TOKEN, Tracker};
use crate::pages::HOSTILE;
use crate::processes::Farm;
use crate::support::{text, wait_for, word};

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_user_reads_findings_and_acts_on_them() {
    let (folder, tracker) = (tempfile::tempdir().unwrap(), Tracker::start("github"));
    let bugs = ["fake-quant-tail", "ascend-quant-rank", "repeat-early-return", "top-k-zero"];
    let overrun = find(&bugs.map(planted), &folder.path().join("state"));
    fs::write(folder.path().join("token"), TOKEN).unwrap();
    let settings = "service = 'github'\nowner = 'cann'\ntoken_file = 'token'\nsimulated = true";
    let filing = format!("[filing]\napi = '{}'\n{settings}", tracker.url);
    let (farm, browser) = (Farm::start_in(folder, &filing), Browser::start());
    browser.open(&farm.http);
    browser.click("nav a[href='/findings']");
    browser.shows("h1", "Findings");
    browser.check_layout("findings");
    let (kinds, lax) = (browser.texts("tbody td:nth-child(4)"), "invalid-accepted");
    assert_eq!(kinds, ["out-of-bounds-write", "device-fault", lax, lax]);

    browser.type_into("input[name=operator]", "aclnnFake*\n");
    wait_for("the filter", || (browser.texts("tbody tr").len() == 1).then_some(()));
    browser.click("tbody a");
    browser.shows("h1", &word(&overrun["title"]).replace('`', ""));
    browser.check_layout("finding");
    for part in ["circle.fails", "circle.passes", "pre.bytes mark", "a[href$='draft.tar']"] {
        assert!(!browser.texts(part).is_empty(), "{part}");
    }
    assert!(!browser.texts("h1, dd, .note, h3").concat().contains('`'));
    browser.click("button[value=blame-page]");
    browser.shows("article h3", "[Documentation|文档反馈]");
    browser.click("button[value=blame-library]");
    browser.shows("article h3", "[Bug-Report|缺陷反馈]");

    browser.shows("p.note", "GitHub is public");
    assert_eq!(browser.texts("button[value=file]"), [""; 0]);
    browser.click("button[value=approve]");
    browser.shows("button", "file now");
    browser.click("button[value=file]");
    browser.shows("dt", "Filed as");
    assert_eq!(tracker.data().issues.len(), 1);

    let reason = format!("{HOSTILE} https://example.org/{}", "x".repeat(300));
    browser.type_into("input[name=reason]", &format!("{reason}\n"));
    browser.shows("p.note", &reason);
    browser.check_layout("dismissed");
    browser.click("button[value=reopen]");
    browser.shows(".badge", "confirmed");
    browser.type_into("input[name=expression] + input", &format!("{reason}\n"));
    browser.shows(".badge", "dismissed");
    browser.click("a[href$='#suppressions']");
    browser.shows("h2", "Suppressions");
    browser.click("#folded a");
    browser.shows("tbody .badge", "dismissed");
    browser.check_layout("suppressed");
    browser.click("button[name=expression]");
    browser.shows("p.quiet", "4 confirmed");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_user_merges_two_findings_and_parts_them() {
    let (farm, browser) = (Farm::start(), Browser::start());
    let errors = ["read", "write"].map(|access| {
        format!("====== ERROR: illegal {access} of size 4\n====== at 0x0 on GM in Op\n\n")
    });
    fs::write(farm.folder.path().join("log"), errors.concat()).unwrap();
    let findings = farm.list("ingest log");
    let [first, second] = [0, 1].map(|at| word(&findings[at]["id"]));
    browser.open(&format!("{}/findings/{first}", farm.http));
    browser.type_into("input[name=into]", "nothing\n");
    browser.shows("h1", "That did not work");
    browser.check_layout("refusal");
    browser.click("main a");
    browser.shows("button", "merge into it");
    browser.type_into("input[name=into]", &format!("{second}\n"));
    browser.shows("dd", first);
    browser.click("button[value=unmerge]");
    browser.shows("button", "merge into it");
    assert_eq!(farm.list("findings").len(), 2);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_user_steers_a_campaign() {
    let (farm, browser) = (Farm::start(), Browser::start());
    text(&mut farm.command("campaign start --operators aclnnRepeat,aclnnTri* --duration 1h"));
    browser.open(&farm.http);
    browser.shows("p.note", "no agent");
    browser.check_layout("campaigns");
    let _agent = farm.agent("--devices 0", &[("NPUFUZZ_SIM_BUGS", "none")]);
    wait_for("a case", || (farm.json("campaign show 1")["cases"] != 0).then_some(()));
    browser.click("form[action$=pause] button");
    browser.shows(".badge", "paused");
    for page in ["devices", "operators", "operators/aclnnRepeat", "campaigns/1"] {
        browser.open(&format!("{}/{page}", farm.http));
        browser.shows("td", "");
        browser.check_layout(&page.replace('/', "-"));
    }
    browser.click("form[action$=resume] button");
    browser.shows(".badge", "running");
    browser.click("form[action$=stop] button");
    browser.shows("h1", "Stop campaign 1?");
    assert_eq!(farm.json("campaign show 1")["state"], "running");
    browser.click("main button");
    browser.shows(".badge", "stopped");
    assert_eq!(browser.texts("button"), [""; 0]);
}
