//! Starting and ending.

use crate::case::{ANY, Cases, WRITE};
use crate::child::Process;
use crate::lab::{Lab, reads, together};
use crate::verdict::{Verdict, ensure, equal, skip};
use plugdock::sdk::{Call, Filesystem};
use plugdock::{Capabilities as C, Code, WriteMode};

fn works(lab: &Lab) -> Verdict {
    let (uri, content) = lab.sized(1)?;
    reads(&lab.files.open(uri)?, &content, 0, 2)
}

pub(super) fn add(cases: &mut Cases) {
    cases.add("loading/tables", ANY, "The tables that the entry function gives are those of the manifest, each time it is called", |lab| {
        let manifests = lab.check.manifests()?;
        (0..3).try_for_each(|_| {
            let plugins = lab.check.fresh_host()?.plugins();
            let is_loaded = |manifest: &plugdock::Manifest| plugins.iter().any(|plugin| plugin.loaded && plugin.manifest == *manifest);
            ensure(manifests.iter().all(is_loaded), "the library's plugins to be in use", "another plugin has taken the name of one")
        })
    });
    let rule = "Several threads may call the entry function and make instances at once";
    cases.add("loading/at-once", ANY, rule, |lab| {
        together(4, |_| {
            equal(
                "the capabilities of another instance",
                Lab::new(lab.check, lab.directory.clone())?.capabilities,
                lab.capabilities,
            )
        })
    });
    let rule = "Destroying one instance leaves another working";
    cases.add("loading/one-of-two-ends", ANY, rule, |lab| {
        works(lab)?;
        works(&lab.twin()?)?;
        works(lab)
    });
    let rule = "An instance works after others have come and gone";
    cases.add("loading/again-after-the-last", ANY, rule, |lab| {
        (0..3).try_for_each(|_| works(&lab.twin()?))
    });
    let rule = "An open file works after its host is dropped";
    cases.add("loading/reader-outlives-host", ANY, rule, |lab| {
        let twin = lab.twin()?;
        let (uri, content) = twin.sized(4097)?;
        let file = twin.files.open(uri)?;
        drop(twin);
        reads(&file, &content, 0, 5000)
    });
    let rule = "A thread that used an instance may end after it";
    cases.add("loading/thread-ends-after-instance", ANY, rule, |lab| {
        together(1, |_| works(&lab.twin()?))
    });
    let rule = "The process can exit once every instance is destroyed";
    cases.add("loading/exit-after-teardown", ANY, rule, works).process = Process::Exits;
    let rule = "The process can exit while an instance, a reader and a writer are still open";
    cases.add("loading/exit-with-open-files", ANY, rule, exit_with_open_files).process =
        Process::Exits;

    let rule = "A capability comes with those that it builds on";
    cases.add("loading/capabilities", ANY, rule, |lab| {
        let on_writing =
            [C::APPEND, C::CREATE_NEW, C::REPLACE, C::FLUSH, C::RENAME, C::SET_MODIFIED]
                .map(|one| (one, WRITE));
        let mut pairs = on_writing
            .into_iter()
            .chain([(C::RENAME_DIRECTORIES, C::RENAME), (C::RENAME_NO_REPLACE, C::RENAME)]);
        pairs.try_for_each(|(one, base)| {
            ensure(
                !lab.can(one) || lab.can(base),
                format_args!("{base:?} beside {one:?}"),
                "it is not declared",
            )
        })
    });
    let rule = "A plugin whose capabilities depend on the path declares VARY, and gives the same all over a tree";
    cases.add("loading/capabilities-at", ANY, rule, capabilities_at);
    let rule = "A plugin that declares MAP maps, and does not leave it to the host";
    cases.add("loading/map-is-implemented", C::MAP, rule, |lab| {
        [0, 4097].into_iter().try_for_each(|len| {
            let mapped = lab.raw()?.map(&Call::new(), lab.sized(len)?.0.path());
            equal(
                "the length of a mapping",
                mapped.map(|region| region.len()).map_err(|error| error.code()),
                Ok(len),
            )
        })
    });
    let rule = "A plugin that lists declares LIST, or the suite would skip its listings";
    cases.add("loading/listing-is-declared", ANY, rule, |lab| {
        if lab.can(C::LIST) {
            return skip("it is only for a plugin that does not declare LIST");
        }
        lab.provide("status/")?;
        equal(
            "the result of a listing",
            lab.list("status").map(drop).map_err(|error| error.code()),
            Err(Code::Unimplemented),
        )
    });
}

fn capabilities_at(lab: &Lab) -> Verdict {
    let raw = lab.raw()?;
    [lab.at(""), lab.sized(1)?.0, lab.at("absent/below")].iter().try_for_each(|uri| {
        match raw.capabilities_at(&Call::new(), uri.path()) {
            Err(error) if error.code() == Code::Unimplemented => {
                let varies = raw.capabilities().contains(C::VARY) && raw.as_raw().0.api > 1;
                ensure(!varies, "capabilities_at beside VARY", "it is not implemented")
            }
            found => equal(
                format_args!("the capabilities at {uri}, which the host asks for only with VARY,"),
                found? - C::VARY,
                lab.capabilities,
            ),
        }
    })
}

fn exit_with_open_files(lab: &Lab) -> Verdict {
    std::mem::forget((lab.host.clone(), lab.files.open(lab.sized(1)?.0)?));
    if lab.can(WRITE) {
        let mut writer = lab.files.open_writer(lab.at("unfinished"), WriteMode::Truncate)?;
        writer.write_all(b"never committed")?;
        std::mem::forget(writer);
    }
    Ok(())
}
