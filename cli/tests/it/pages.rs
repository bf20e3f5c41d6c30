use std::fs;

use rustix::process::Signal;

use crate::processes::Farm;
use crate::support::{json, text, word};

pub const HOSTILE: &str = "<script>alert(1)</script>\"'><img src=x>";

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

fn get(farm: &Farm, path: &str) -> (u16, String) {
    let request = ureq::get(format!("{}{path}", farm.http)).config().proxy(None);
    let reply = request.http_status_as_error(false).build().call().unwrap();
    (reply.status().as_u16(), reply.into_body().read_to_string().unwrap())
}

/// A farm with one finding from a log for each of these kernels.
fn farm_with(kernels: impl IntoIterator<Item = impl std::fmt::Display>) -> Farm {
    let error =
        |name| format!("====== ERROR: illegal read of size 4\n====== at 0x0 on GM in {name}\n\n");
    let farm = Farm::start();
    fs::write(farm.folder.path().join("log"), String::from_iter(kernels.into_iter().map(error)))
        .unwrap();
    farm.json("ingest log");
    farm
}

#[test]
fn the_terminal_and_the_web_show_the_same_twenty_and_unfold_the_rest() {
    let farm = farm_with(('a'..='y').map(|letter| format!("Op{letter}")));
    let findings = farm.list("findings");
    let ids_in = |text: &str| {
        let mut ids = Vec::from_iter(findings.iter().map(|finding| word(&finding["id"])));
        ids.retain(|id| text.contains(id));
        ids.sort_by_key(|id| text.find(id));
        ids
    };
    let (table, page) = (text(&mut farm.command("findings")), get(&farm, "/findings").1);
    assert_eq!((findings.len(), ids_in(&table).len()), (25, 20));
    assert_eq!(ids_in(&table), ids_in(&page));
    assert!(table.contains("Folded: 5 new") && page.contains("all=1\">5 new</a>"), "{table}{page}");
    let first = findings.iter().find(|finding| finding["id"] == ids_in(&table)[0]).unwrap();
    assert!(table.contains(word(&first["title"])), "{table}");

    for (flags, query, rows) in [
        ("", "", 25),
        ("--since 2h", "since=2h", 25),
        ("--since 2999-01-01", "since=2999-01-01", 0),
        ("--operators *p[a-c],*py", "operator=*p%5Ba-c%5D,*py", 4),
    ] {
        let table = text(&mut farm.command(&format!("findings --all {flags}")));
        assert_eq!(ids_in(&table).len(), rows, "{flags}");
        assert_eq!(ids_in(&table), ids_in(&get(&farm, &format!("/findings?all=1&{query}")).1));
    }
}

#[test]
fn a_wrong_address_gets_a_page_with_a_way_back() {
    let farm = Farm::start();
    for (path, status, back) in [
        ("/nowhere", 404, "findings"),
        ("/findings/0", 404, "findings"),
        ("/findings/0/draft.tar", 404, "findings"),
        ("/campaigns/7", 404, "campaigns"),
        ("/campaigns/seven", 404, "campaigns"),
        ("/operators/aclnnNothing", 404, "operators"),
        ("/suppressions", 405, "findings"),
        ("/findings?since=soon", 400, "findings"),
        ("/findings?status=open", 400, "findings"),
        ("/findings?page=first", 400, "findings"),
        ("/findings?operator=%5B", 400, "findings"),
    ] {
        let (found, page) = get(&farm, path);
        assert_eq!(found, status, "{path}");
        assert!(page.contains(&format!("Back to the {back}")) && !page.contains('`'), "{page}");
    }
}

#[test]
fn a_finding_offers_only_what_can_work() {
    let farm = farm_with(["Op"]);
    let id = word(&farm.list("findings")[0]["id"]).to_owned();
    let offers = || {
        let page = get(&farm, &format!("/findings/{id}")).1;
        assert!(!page.contains("and its reproducer"), "{page}");
        let actions = ["dismiss", "reopen", "merge", "approve", "file"].into_iter();
        Vec::from_iter(actions.filter(|action| page.contains(&format!("value=\"{action}\""))))
    };
    assert_eq!(offers(), ["dismiss"]);
    text(&mut farm.command("suppress true --reason why"));
    assert_eq!(offers(), [""; 0]);
    text(&mut farm.command("unsuppress true"));
    text(&mut farm.command(&format!("dismiss {id} --reason why")));
    assert_eq!(offers(), ["reopen"]);
}

#[test]
fn what_does_not_run_is_shown_with_its_reason_and_outlasts_a_restart() {
    let mut farm = Farm::start();
    let shows = |farm: &Farm, path: &str, words: &[&str]| {
        let page = get(farm, path).1;
        assert!(words.iter().all(|words| page.contains(words)), "{words:?}: {page}");
    };
    let scope = "--operators aclnnRepeat,aclnnTril,aclnnTri* --duration 2h --seed 4711 --soc 910b";
    farm.json(&format!("campaign start {scope}"));
    shows(&farm, "/campaigns", &["no agent", "4711", " of 2h", "Time left", "910b"]);
    shows(&farm, "/operators", &["No case yet", "aclnnRepeat"]);

    let mut agent = farm.agent("--name first --devices 0", &[("NPUFUZZ_SIM_BUGS", "none")]);
    farm.device_becomes("busy");
    assert!(!get(&farm, "/campaigns").1.contains("no agent"));
    shows(&farm, "/operators", &["aclnnTril</td>", "it is not installed", "Not installed on 910b"]);

    agent.end_with(Signal::KILL);
    let lost = farm.device_becomes("lost");
    farm.coordinator.end_with(Signal::TERM);
    farm.restart();
    assert_eq!(farm.list("devices"), std::slice::from_ref(&lost));
    shows(&farm, "/devices", &["first", "lost", "since 2"]);
    shows(&farm, "/metrics", &["npufuzz_agent_up{agent=\"first\"} 0"]);
    let _again = farm.agent("--name first --devices 0", &[("NPUFUZZ_SIM_BUGS", "none")]);
    farm.device_becomes("busy");
    assert_eq!(farm.list("devices").len(), 1);
}
