//! A new release is played by shipped imports, whose lines are moved and whose facts are edited.

use std::fs;
use std::path::Path;

use npufuzz_contract::{Spec, Tag};
use npufuzz_corpus::Corpus;
use npufuzz_importer::{Import, Outcome};

use crate::support::folder_with;

/// Its correction lets `z` have rank 0.
const CORRECTED: &str = "aclnnXlog1py";
/// It builds on a family.
const CURATED: &str = "aclnnExp";
const PLAIN: &str = "aclnnAcos";

const OWN: &str = "# Mine.\r\noperator = 'aclnnExp'\r\nrelease = '9.1.0'\r\n\
    signature = ['aclTensor* self', 'aclTensor* out']\r\nfamilies.mine = {}\r\n\
    [rules.'my rule']\r\nholds = 'self.rank < 5' # Why.\r\notherwise = 'rejected'\r\nline = 100\r\n";
const FAMILY: (&str, &str) = ("families/mine.toml", "args.self.empty = true");
const FIX: &str = "corrects = 'aclnnXlog1py'\nwas.args.z.ranks = '0-8'\nnow.args.z.ranks = '0-4'\n";

fn moved(mut spec: Spec, lines: u32) -> Spec {
    spec.move_lines(&|line| line + lines);
    Spec { release: Some(format!("9.{lines}.0")), revision: Some(format!("{lines:09}")), ..spec }
}

fn release(lines: u32, edit: impl Fn(&mut Spec)) -> Import {
    let (shipped, mut import) = (Corpus::shipped_import(), Import::default());
    for name in [CORRECTED, CURATED, PLAIN] {
        let mut spec = moved(shipped.contract(name).unwrap().spec.clone(), lines);
        edit(&mut spec);
        import.contracts.insert(name.to_owned(), spec);
    }
    import
}

fn in_force(folders: &[&Path], name: &str) -> Spec {
    let folders = Vec::from_iter(folders.iter().map(|folder| folder.to_path_buf()));
    Corpus::load(&folders).unwrap().contract(name).unwrap().spec.clone()
}

fn set_ranks(spec: &mut Spec, ranks: &str) {
    spec.args.last_mut().unwrap().1.ranks = ranks.parse().ok();
}

fn ranks(spec: &Spec) -> String {
    spec.args.last().unwrap().1.ranks.unwrap().to_string()
}

#[test]
fn corrections_and_curated_contracts_follow_a_page_that_only_moved() {
    let out = folder_with(&[]);
    for lines in [7, 12] {
        let report = release(lines, |_| {}).write_carrying(out.path(), &[]).unwrap();
        assert!(
            report.to_string().starts_with("Carried: 1 corrections, 1 curated, 0 of"),
            "{report}"
        );
        assert_eq!(fs::read_dir(out.path()).unwrap().count(), 3);
        for name in [CORRECTED, CURATED, PLAIN] {
            assert_eq!(in_force(&[out.path()], name), moved(in_force(&[], name), lines));
        }
    }
}

#[test]
fn a_changed_fact_is_a_conflict_only_for_what_rests_on_it() {
    let out = folder_with(&[]);
    let carry =
        |edit: &dyn Fn(&mut Spec)| release(7, edit).write_carrying(out.path(), &[]).unwrap();

    let report = carry(&|spec| spec.tags.push(Tag::Slow));
    assert_eq!(report.operators(Outcome::Changed).len(), 3);
    assert_eq!(report.operators(Outcome::Conflict), [CURATED]);
    let corrected = in_force(&[out.path()], CORRECTED);
    assert_eq!((ranks(&corrected), corrected.tags), ("0-8".to_owned(), vec![Tag::Slow]));

    let report = carry(&|spec| set_ranks(spec, "2"));
    assert_eq!(report.operators(Outcome::Conflict), [CURATED, CORRECTED]);
    assert!(report.to_string().contains("changed aclnnExp: args.out.ranks\n"), "{report}");
    assert_eq!([CURATED, CORRECTED].map(|name| ranks(&in_force(&[out.path()], name))), ["2", "2"]);

    assert_eq!(carry(&|spec| set_ranks(spec, "0-8")).operators(Outcome::Obsolete), [CORRECTED]);

    let report = carry(&|spec| {
        spec.complete = false;
        spec.unread.push(900);
    });
    assert_eq!(report.operators(Outcome::Review), [CURATED]);
    let curated = in_force(&[out.path()], CURATED);
    assert!(curated.reference.is_some() && !curated.complete && curated.unread == [900]);
}

#[test]
fn a_users_files_in_other_folders_are_carried_and_outlive_those_folders() {
    let pageless = "operator = 'aclnnMine'\nsignature = ['int n']";
    let mine = folder_with(&[("a.toml", OWN), FAMILY, ("b.toml", FIX), ("c.toml", pageless)]);
    let out = folder_with(&[]);
    for (lines, folders) in [(7, &[mine.path().into()][..]), (9, &[mine.path().into()]), (12, &[])]
    {
        let report = release(lines, |_| {}).write_carrying(out.path(), folders).unwrap();
        assert_eq!(report.operators(Outcome::CarriedOwn), [CURATED, CORRECTED], "{report}");
        assert_eq!(report.operators(Outcome::Kept), ["aclnnMine"]);
        assert_eq!(fs::read_dir(out.path()).unwrap().count(), 4);
        let own = in_force(&[out.path()], CURATED);
        assert_eq!(own.args["self"].empty, Some(true));
        assert_eq!(own.rules["my rule"].line, Some(100 + lines));
        assert_eq!(own.release, Some(format!("9.{lines}.0")));
        assert_eq!(ranks(&in_force(&[out.path()], CORRECTED)), "0-4");
        assert_eq!(in_force(&[out.path()], "aclnnMine").signature, ["int n"]);
    }
}

#[test]
fn a_users_files_in_the_output_folder_are_updated_in_place_and_never_replaced() {
    let out = folder_with(&[("mine/a.toml", OWN), FAMILY, ("aclnnXlog1py.toml", FIX)]);
    let read = |name: &str| fs::read_to_string(out.path().join(name)).unwrap();
    release(7, |_| {}).write_carrying(out.path(), &[]).unwrap();
    let edited = read("aclnnAcos.toml").replace("complete =", "tile_hints = [64]\ncomplete =");
    fs::write(out.path().join("aclnnAcos.toml"), edited).unwrap();

    let report = release(12, |_| {}).write_carrying(out.path(), &[]).unwrap();
    assert_eq!(report.operators(Outcome::CarriedOwn), [PLAIN, CURATED, CORRECTED], "{report}");
    assert!(
        read("mine/a.toml")
            .starts_with(&OWN.replace("100", "112").replace("'9.1.0'", "\"9.12.0\""))
    );
    assert_eq!(ranks(&in_force(&[out.path()], CORRECTED)), "0-4");
    let expected = Spec { tile_hints: vec![64], ..moved(in_force(&[], PLAIN), 12) };
    assert_eq!(in_force(&[out.path()], PLAIN), expected);

    let files = ["aclnnAcos.toml", "mine/a.toml", "aclnnXlog1py.toml"];
    let before = files.map(read);
    let report = release(20, |spec| set_ranks(spec, "5")).write_carrying(out.path(), &[]).unwrap();
    assert_eq!(report.operators(Outcome::Conflict), [PLAIN, CURATED, CORRECTED, CORRECTED]);
    assert_eq!(files.map(read), before);
}

#[test]
fn a_file_of_unknown_authorship_is_set_aside() {
    let out = folder_with(&[]);
    release(7, |_| {}).write(out.path()).unwrap();
    fs::write(out.path().join("aclnnExp.toml"), "half a thought").unwrap();
    let report = release(12, |_| {}).write_carrying(out.path(), &[]).unwrap();
    assert_eq!(report.operators(Outcome::SetAside).len(), 3);
    let old = fs::read_to_string(out.path().join("replaced/aclnnExp.toml.1.old")).unwrap();
    assert_eq!(old, "half a thought");
    assert_eq!(in_force(&[out.path()], CURATED), moved(in_force(&[], CURATED), 12));
}

#[test]
fn a_mistake_in_a_given_folder_stops_the_import_before_it_writes() {
    for text in [OWN, &FIX.replace("0-4", "4-0")] {
        let mine = folder_with(&[("a.toml", text)]);
        let out = mine.path().with_extension("out");
        let error = release(7, |_| {}).write_carrying(&out, &[mine.path().into()]).unwrap_err();
        assert!(error.to_string().contains("a.toml:") && !out.exists(), "{error}");
    }
}

#[test]
fn modes_and_sizes_are_carried_with_their_lines() {
    let own = "format = 2\noperator = 'aclnnExp'\nsignature = ['aclTensor* self', 'aclTensor* out']\n\
        sizes.N = { max = 9, line = 100 }\nargs.self.shape = '[N]'\n\
        [modes.half]\npins.self = 'float16'\nline = 101\n\
        rules.even = { holds = 'N % 2 == 0', otherwise = 'rejected', line = 102 }\n";
    let load = |folder: &Path| Corpus::load(&[folder.into()]).unwrap().contract(CURATED).unwrap();
    let (given, copy) = (folder_with(&[("mine.toml", own)]), folder_with(&[]));
    let mut expected = load(given.path()).extension().clone();
    expected.move_lines(&|line| line + 7);
    release(7, |_| {}).write_carrying(copy.path(), &[given.path().into()]).unwrap();
    release(7, |_| {}).write_carrying(given.path(), &[]).unwrap();
    for folder in [copy, given] {
        assert_eq!(load(folder.path()).extension(), &expected);
    }
}

#[test]
fn every_shipped_contract_comes_through_an_import_of_the_same_pages() {
    let (plain, shipped) = (Corpus::shipped_import(), Corpus::load(&[]).unwrap());
    let mut import = Import::default();
    for name in plain.names() {
        import.contracts.insert(name.to_owned(), plain.contract(name).unwrap().spec.clone());
    }
    let out = folder_with(&[]);
    import.write_carrying(out.path(), &[]).unwrap();
    let written = Corpus::load(&[out.path().into()]).unwrap();
    let meaning = |corpus: &Corpus, name| corpus.contract(name).unwrap().meaning_hash().to_owned();
    let changed = plain.names().filter(|name| meaning(&written, name) != meaning(&shipped, name));
    assert_eq!(Vec::from_iter(changed), [""; 0]);
}
