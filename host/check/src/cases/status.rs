//! Every cell of the status table, with the effect that goes with it.

use crate::case::{Cases, WRITE};
use crate::fixture::{self, content};
use crate::lab::Lab;
use crate::model::{self, Op, Step, Tree};
use crate::verdict::{Verdict, skip};

const PLACES: [(&str, &str); 7] = [
    ("missing", "status/missing"),
    ("parent-missing", "status/missing/child"),
    ("file", "status/file"),
    ("empty-file", "status/empty-file"),
    ("empty-directory", "status/empty-dir"),
    ("directory", "status/full"),
    ("through-a-file", "status/file/child"),
];

pub(super) fn add(cases: &mut Cases) {
    for (op, verb, needs) in Op::ALL.into_iter().filter(|(op, ..)| !matches!(op, Op::Abandon(_))) {
        for (place, path) in PLACES {
            let mut cell = |name: String, step: Step| {
                let rule = format!(
                    "The status table holds for {name} on: {}. A failure changes nothing",
                    place.replace('-', " ")
                );
                cases
                    .add(format!("status/{name}/{place}"), needs, rule, move |lab| run(lab, &step));
            };
            let step = |path: &str, target: &str| Step {
                op,
                path: path.into(),
                target: target.into(),
                len: 10,
            };
            if op.has_target() {
                cell(format!("{verb}-source"), step(path, "status/new"));
                cell(format!("{verb}-target"), step("status/full/child", path));
            } else {
                cell(verb.into(), step(path, ""));
            }
        }
    }
    let pairs = [
        ("onto-itself", "status/file", "status/file"),
        ("directory-onto-itself", "status/full", "status/full"),
        ("directory-into-itself", "status/full", "status/full/inside"),
        ("directory-onto-file", "status/full", "status/file"),
        ("directory-onto-empty-directory", "status/full", "status/empty-dir"),
        ("directory-onto-directory", "status/empty-dir", "status/full"),
    ];
    for (op, verb) in [(Op::Copy, "copy"), (Op::Rename, "rename"), (Op::Move, "move")] {
        for (name, from, to) in pairs {
            let step = Step { op, path: from.into(), target: to.into(), len: 0 };
            let rule = "Nothing is lost by copying or moving a path onto itself, and a directory replaces nothing";
            cases
                .add(format!("status/{verb}/{name}"), op.needs(), rule, move |lab| run(lab, &step));
        }
    }
}

fn run(lab: &Lab, step: &Step) -> Verdict {
    lab.provide("status/")?;
    let mut tree = Tree::new(lab.has_real_directories());
    for (name, len) in fixture::entries().filter(|(name, _)| name.starts_with("status/")) {
        tree.insert(
            name.trim_end_matches('/'),
            (!name.ends_with('/')).then(|| content(&name, len)),
        );
    }
    if !model::perform(lab, &mut tree, step)? {
        return skip("without real directories, the result is left open");
    }
    if lab.can(WRITE) { model::compare(lab, &tree, "status") } else { Ok(()) }
}
