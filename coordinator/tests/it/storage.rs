use std::fs;
use std::path::{Path, PathBuf};

use npufuzz_coordinator::{CampaignState, CampaignView, Config, Coordinator};
use npufuzz_model::{Finding, Soc};
use npufuzz_proto::request::Body;
use npufuzz_proto::{Backup, ListCampaigns, ListFindings};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::rig::{Rig, Setup, config, open, scope};

/// Leaves a running campaign, one finding and a snapshot, and returns a backup taken meanwhile.
async fn fill(state: &Path) -> (Vec<Finding>, String) {
    let rig = Rig::start(state).await;
    rig.begin(scope(&["aclnnAbs"], None)).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let (held, _still_open) = (agent.take().await, agent.take().await);
    agent.report_and_wait(&held, &held.done_with_hit("fault")).await;
    let backup = rig.remote.connect().await.unwrap().ask(Body::Backup(Backup {})).await.unwrap();
    let findings = rig.findings().await;
    assert_eq!(findings.len(), 1);
    drop(agent);
    rig.stop().await;
    (findings, String::from_utf8(backup).unwrap())
}

fn ask<T: serde::de::DeserializeOwned>(state: &Path, request: Body) -> T {
    serde_json::from_slice(&open(state).unwrap().ask(request).unwrap()).unwrap()
}

fn findings(state: &Path) -> Vec<Finding> {
    ask(state, Body::ListFindings(ListFindings {}))
}

fn refusal(state: &Path) -> String {
    open(state).err().expect("it opened").to_string()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[tokio::test]
async fn a_backup_taken_during_a_campaign_restores_to_the_same_findings() {
    let folder = tempfile::tempdir().unwrap();
    let (before, backup) = fill(&folder.path().join("state")).await;
    let file = folder.path().join("backup.jsonl");
    let edited_on_windows = format!("\u{feff}{}\r\n", backup.replace('\n', "\r\n"));
    for (name, text) in [("plain", &backup), ("windows", &edited_on_windows)] {
        let restored = folder.path().join(name);
        fs::write(&file, text).unwrap();
        Coordinator::restore(&file, &restored).unwrap();
        assert_eq!(findings(&restored), before);
        let campaigns: Vec<CampaignView> = ask(&restored, Body::ListCampaigns(ListCampaigns {}));
        assert_eq!(campaigns[0].state, CampaignState::Running);
    }
    let occupied = Coordinator::restore(&file, &folder.path().join("state")).unwrap_err();
    assert!(occupied.to_string().contains("already holds a store"));
}

#[tokio::test]
async fn a_broken_backup_makes_no_store() {
    let folder = tempfile::tempdir().unwrap();
    let (_, backup) = fill(&folder.path().join("state")).await;
    let lines: Vec<_> = backup.lines().collect();
    for (text, problem) in [
        (lines[..lines.len() - 1].join("\n"), "cut short"),
        ([&lines[..1], &lines[2..]].concat().join("\n"), " records"),
        (backup[..lines[0].len() + 20].to_owned(), "line 2 is not a whole record"),
        (backup.replace("\"running\"", "7"), "record campaigns/1"),
        (backup.replacen(":1,", ":2,", 1), "use the newer npufuzz"),
        (backup.replace("aclnnAbs", "aclnnAbt"), "its checksum is wrong"),
        (format!("{backup}\n{backup}"), "follows the last line"),
        (String::new(), "does not start with the header"),
    ] {
        let (file, restored) = (folder.path().join("backup.jsonl"), folder.path().join("new"));
        fs::write(&file, text).unwrap();
        let error = Coordinator::restore(&file, &restored).unwrap_err().to_string();
        assert!(error.contains(problem) && error.contains("backup.jsonl"), "{error}");
        assert!(!restored.exists());
    }
}

#[tokio::test]
async fn a_damaged_store_is_set_aside_and_the_last_snapshot_is_offered() {
    let damages: [fn(&Path); 3] = [
        |db| fs::write(db.join("db"), vec![0x5a; 600_000]).unwrap(),
        |db| fs::write(db.join("db"), []).unwrap(),
        |db| fs::write(db.join("conf"), "nonsense that fails its checksum").unwrap(),
    ];
    for damage in damages {
        let folder = tempfile::tempdir().unwrap();
        let state = folder.path();
        let (before, _) = fill(state).await;
        damage(&state.join("db"));
        let snapshot = entries(&state.join("snapshots")).into_iter().max().unwrap();
        let offer = format!("npufuzz restore {}", snapshot.display());
        let error = refusal(state);
        assert!(error.contains("is damaged") && error.contains(&offer), "{error}");
        assert!(entries(state).iter().any(|path| path.to_string_lossy().contains("db.damaged-")));
        assert!(refusal(state).contains(&offer), "a second start must not begin an empty store");
        Coordinator::restore(&snapshot, state).unwrap();
        assert_eq!(findings(state), before);
    }
}

#[tokio::test]
async fn a_full_disk_stops_the_coordinator_and_loses_nothing_acknowledged() {
    let state = tempfile::tempdir().unwrap();
    let (before, _) = fill(state.path()).await;
    let mut config = config();
    config.storage.min_free_mib = u32::MAX;
    let rig = Rig::with(state.path(), Setup { config: Some(config), ..Setup::default() }).await;
    let error = rig.ended().await.unwrap_err().to_string();
    assert!(error.contains("the disk is full") && error.contains("make room"), "{error}");
    assert_eq!(findings(state.path()), before);
}

#[tokio::test]
async fn only_the_newest_snapshots_are_kept() {
    let state = tempfile::tempdir().unwrap();
    let snapshots = state.path().join("snapshots");
    fs::create_dir(&snapshots).unwrap();
    (1..=30).for_each(|time| fs::write(snapshots.join(format!("{time}.jsonl")), "").unwrap());
    fill(state.path()).await;
    assert_eq!(entries(&snapshots).len(), config().storage.snapshots_kept);
    assert!(snapshots.join("30.jsonl").exists() && !snapshots.join("7.jsonl").exists());
}

#[test]
fn a_store_in_use_or_of_a_later_format_is_left_alone() {
    let state = tempfile::tempdir().unwrap();
    let database = sled::Config::new().path(state.path().join("db")).flush_every_ms(None);
    let first = open(&state.path().join("other")).unwrap();
    assert!(refusal(&state.path().join("other")).contains("in use by another npufuzz"));
    drop(first);

    let database = database.open().unwrap();
    database.insert("#format", "2").unwrap();
    database.flush().unwrap();
    drop(database);
    assert!(refusal(state.path()).contains("is in format 2"));
    assert!(state.path().join("db").exists());
}

#[test]
fn a_bad_configuration_names_the_file_and_the_key() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("farm.toml");
    for (text, problem) in [
        ("[jobs]\nleese = '5s'", "unknown field `leese`"),
        ("[jobs]\nlease = '1ms'", "`jobs.lease` must be from 1s to 1h"),
        ("[storage]\nflush_every = 5", "line 2"),
    ] {
        fs::write(&file, text).unwrap();
        let error = Config::read(&file).unwrap_err().to_string();
        assert!(error.contains("farm.toml") && error.contains(problem), "{error}");
    }
    fs::write(&file, "\u{feff}[security]\r\ntoken_file = 'secrets/token'\r\n").unwrap();
    let token_file = Config::read(&file).unwrap().security.token_file;
    assert_eq!(token_file, Some(folder.path().join("secrets/token")));
}

#[tokio::test]
async fn a_backup_with_a_flipped_bit_or_a_cut_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (_, backup) = fill(&folder.path().join("state")).await;
    let [file, restored] = ["backup", "restored"].map(|name| folder.path().join(name));
    let assert_refused = |bytes: &[u8]| {
        fs::write(&file, bytes).unwrap();
        let is_refused = Coordinator::restore(&file, &restored).is_err() && !restored.exists();
        assert!(is_refused, "{}", String::from_utf8_lossy(bytes));
    };
    // The first and the last line say how to check the rest, so each of their bits is tried.
    let ends = (0..=backup.find('\n').unwrap()).chain(backup.rfind('\n').unwrap()..backup.len());
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let others = (0..30).map(|_| random.random_range(0..backup.len()));
    for at in ends.chain(others) {
        assert_refused(&backup.as_bytes()[..at]);
        for bit in 0..8 {
            let mut bytes = backup.clone().into_bytes();
            bytes[at] ^= 1 << bit;
            assert_refused(&bytes);
        }
    }
}

#[tokio::test]
async fn a_file_that_sled_was_writing_when_it_died_is_no_damage() {
    let state = tempfile::tempdir().unwrap();
    let (before, _) = fill(state.path()).await;
    fs::write(state.path().join("db/snap.0000000000FFFFFF.generating"), []).unwrap();
    assert_eq!(findings(state.path()), before);
}

#[tokio::test]
async fn a_damaged_snapshot_is_not_offered() {
    let state = tempfile::tempdir().unwrap();
    fill(state.path()).await;
    let whole = entries(&state.path().join("snapshots")).into_iter().max().unwrap();
    let later = fs::read_to_string(&whole).unwrap().replace("\"snapshot\":", "\"snapshot\":9");
    fs::write(whole.with_file_name("1.jsonl"), later).unwrap();
    fs::remove_dir_all(state.path().join("db")).unwrap();
    assert!(refusal(state.path()).contains(&format!("restore {}", whole.display())));
}

#[tokio::test]
async fn a_store_that_is_open_for_reading_refuses_changes_and_keeps_no_writer_out() {
    let state = tempfile::tempdir().unwrap();
    let (before, _) = fill(state.path()).await;
    let corpus = npufuzz_corpus::Corpus::load(&[]).unwrap();
    let reader = Coordinator::open_read_only(state.path(), corpus).unwrap();
    let refusal = reader.ask(Body::StartCampaign(scope(&["aclnnAbs"], None))).unwrap_err();
    assert!(refusal.to_string().contains("only for reading"), "{refusal}");
    assert_eq!(findings(state.path()), before);
}

/// Never regenerate these fixtures: they stand for what users have on disk.
#[test]
fn a_store_and_a_backup_in_format_1_still_open() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let folder = tempfile::tempdir().unwrap();
    let [copied, restored] = ["copied", "restored"].map(|name| folder.path().join(name));
    fs::create_dir_all(copied.join("db")).unwrap();
    for file in ["db/conf", "db/db", "flushed"] {
        fs::copy(fixtures.join("store-1").join(file), copied.join(file)).unwrap();
    }
    Coordinator::restore(&fixtures.join("backup-1.jsonl"), &restored).unwrap();
    for state in [copied, restored] {
        let line =
            |f: Finding| format!("{} {} {} {} {}", f.id, f.operator, f.kind, f.status, f.hits);
        assert_eq!(
            findings(&state).into_iter().map(line).collect::<Vec<_>>(),
            [
                "f5060694 aclnnTopKTopPSample device-fault confirmed 1",
                "0c215d76 aclnnRepeat invalid-accepted confirmed 3",
            ]
        );
        let campaigns: Vec<CampaignView> = ask(&state, Body::ListCampaigns(ListCampaigns {}));
        assert_eq!((campaigns[0].state, campaigns[0].counts.cases), (CampaignState::Finished, 40));
    }
}

#[tokio::test]
async fn writes_past_the_limit_delay_the_next_acknowledgement() {
    let (state, mut config) = (tempfile::tempdir().unwrap(), config());
    config.storage.max_write_kib_per_second = 4;
    let rig = Rig::with(state.path(), Setup { config: Some(config), ..Setup::default() }).await;
    rig.begin(scope(&["aclnnAbs"], None)).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let (first, second) = (agent.take().await, agent.take().await);
    let mut large = first.done_with_hit("fault");
    large.hits[0].samples[0].message = "x".repeat(8 << 10);
    let started = std::time::Instant::now();
    agent.report_and_wait(&first, &large).await;
    agent.report_and_wait(&second, &second.done()).await;
    assert!(started.elapsed().as_secs() >= 2, "8 KiB went out in {:?}", started.elapsed());
}
