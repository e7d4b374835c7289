//! The plugin in a worker, and its instances. Each has a small host of its own, with just its options.

use super::denials::{self, Denial};
use super::parent::{self, Parent};
use crate::convert::malformed;
use crate::lane::{Answering, Lanes};
use crate::proto::{self, LaneRequest, lane_reply::Outcome, lane_request::Kind};
use crate::served::{DONE, Instance, Offer, Offered, SomeFilesystem, no_instance};
use crate::sync::lock;
use plugdock::foreign::{self, Format};
use plugdock::sdk::{Call, Filesystem, Path};
use plugdock::{Code, Digest, Error, FilesystemInstance, Host, Result, forward};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

struct Own {
    host: Host,
    made_from: proto::NewInstance,
    parent: Parent,
}

struct Raw(FilesystemInstance);

impl AsRef<dyn Filesystem> for Raw {
    fn as_ref(&self) -> &dyn Filesystem {
        &*self.0
    }
}

impl Offer for Own {
    fn filesystem(&self, call: &Call) -> Result<Arc<SomeFilesystem>> {
        Ok(Arc::new(Raw(forward::filesystem(&self.host, call, &self.made_from.name)?)))
    }

    fn device(&self, call: &Call, name: &str) -> Result<Offered> {
        forward::device(&self.host, call, name).map(Offered::Own)
    }
}

pub(super) struct Instances {
    loaded: Host,
    formats: &'static [Format],
    all: Mutex<HashMap<u64, Arc<Instance<Own>>>>,
    sandbox: OnceLock<proto::Confine>,
}

impl Instances {
    pub(super) fn new(host: Host, formats: &'static [Format]) -> Self {
        Self { loaded: host, formats, all: Mutex::default(), sandbox: OnceLock::new() }
    }

    pub(super) fn answer(
        &self,
        call: &Call,
        request: LaneRequest,
        parent: &Arc<Lanes>,
        lane: &mut Answering,
    ) -> Result<Outcome> {
        parent::set_log_level(request.log_level);
        let id = request.instance;
        let instance = match &request.kind {
            Some(Kind::Load(load)) if !load.format.is_empty() => {
                return self.adapt(load).map(Outcome::Manifest);
            }
            Some(Kind::Load(load)) => return self.load(load, None).map(|()| DONE),
            Some(Kind::LoadPinned(proto::LoadPinned { load: Some(load), sha256 })) => {
                let pin = sha256[..]
                    .try_into()
                    .map_err(|_| malformed("its hash has the wrong length"))?;
                return self.load(load, Some(Digest(pin))).map(|()| DONE);
            }
            Some(Kind::Confine(grants)) => {
                crate::sys::confine(self.sandbox.get_or_init(|| grants.clone()))?;
                return Ok(Outcome::Confined(proto::Nothing {}));
            }
            Some(Kind::Create(new)) => {
                return self.create(id, new, Parent::new(parent.clone(), id)).map(|()| DONE);
            }
            Some(Kind::Destroy(_)) => lock(&self.all).remove(&id),
            _ => lock(&self.all).get(&id).cloned(),
        };
        let instance = instance.ok_or_else(no_instance)?;
        instance.release(&request.released);
        let Own { host, made_from, parent } = &instance.offer;
        match &request.kind {
            Some(Kind::Destroy(_)) => Ok(DONE),
            Some(Kind::Enumerate(_)) => {
                let devices = forward::enumerate(host, call, &made_from.name)?
                    .iter()
                    .map(Into::into)
                    .collect();
                let types = vec![proto::DeviceType { devices, ..Default::default() }];
                Ok(Outcome::Device(proto::DeviceAnswer { types, ..Default::default() }))
            }
            Some(Kind::Borrow(loan)) => {
                let borrowed = parent.borrowed(loan.id_in_host);
                let (device, context) = forward::parent_device(host, call, &loan.device)?;
                let tensor = loan
                    .spec
                    .clone()
                    .unwrap_or_default()
                    .with(|spec| context.new_tensor(spec, borrowed))?;
                instance.devices.put_loan(loan.id, Offered::Own(device), tensor);
                Ok(DONE)
            }
            Some(Kind::File(file)) => {
                follow_surroundings(file)?;
                let is_local = made_from.kind == "file"
                    && made_from.options.iter().all(|option| option.key != "root");
                let answer = instance.answer_file(call, file, lane);
                answer.map_err(|error| {
                    self.explain(error, &made_from.options, is_local.then_some(file))
                })
            }
            _ => instance
                .answer(call, request.kind, lane)
                .map_err(|error| self.explain(error, &made_from.options, None)),
        }
    }

    fn explain(
        &self,
        error: Error,
        options: &[proto::Setting],
        request: Option<&proto::FileCall>,
    ) -> Error {
        let Some(grants) = self.sandbox.get().filter(|_| denials::may_be_one(&error)) else {
            return error;
        };
        let mut manifests = self.loaded.plugins().into_iter().map(|plugin| plugin.manifest);
        Denial {
            grants,
            manifest: manifests.find(|manifest| manifest.name == grants.plugin),
            options,
            request,
        }
        .explain(error)
    }

    #[allow(unsafe_code)]
    fn load(
        &self,
        proto::Load { plugin, version, library, .. }: &proto::Load,
        pin: Option<Digest>,
    ) -> Result<()> {
        let (found, fault) = if library.is_empty() {
            let fault = "it is linked into this program, and not into the worker's; load it from a library instead";
            (self.loaded.plugins(), fault)
        } else {
            let fault =
                "its library now holds another version; replace the plugin, or restart the host";
            // SAFETY: whoever called `work` vouched for it.
            let found = unsafe { forward::load(&self.loaded, Path::new(library).as_std(), pin) };
            (found.map_err(|error| self.explain(error, &[], None))?, fault)
        };
        // The worker's program may have been upgraded since the host's was built.
        let will_do = |ours: &str| ours == version || library.is_empty() && succeeds(ours, version);
        let is_there = found
            .iter()
            .any(|found| found.manifest.name == *plugin && will_do(&found.manifest.version));
        if is_there { Ok(()) } else { Err(Code::FailedPrecondition.because(fault)) }
    }

    #[allow(unsafe_code)]
    fn adapt(&self, load: &proto::Load) -> Result<Vec<u8>> {
        let format = self.formats.iter().find(|format| format.name == load.format);
        let format = format.ok_or_else(|| {
            Code::FailedPrecondition
                .because(format!("the worker's program cannot load {} plugins", load.format))
        })?;
        // SAFETY: whoever called `work` vouched for it.
        unsafe {
            foreign::load_here(
                &self.loaded,
                Path::new(&load.library).as_std(),
                &load.plugin,
                *format,
            )
        }
    }

    fn create(&self, id: u64, new: &proto::NewInstance, parent: Parent) -> Result<()> {
        let alias = (new.name != new.kind)
            .then_some((if new.is_device { "type" } else { "scheme" }, &new.kind));
        let options =
            new.options.iter().map(|setting| (setting.key.as_str(), &setting.value)).chain(alias);
        let options =
            options.map(|(key, value)| (format!("{}.{key}", new.name), value.clone())).collect();
        let host = forward::child_host(&self.loaded, options, Box::new(parent.clone()))?;
        lock(&self.all)
            .insert(id, Arc::new(Instance::new(Own { host, made_from: new.clone(), parent })));
        Ok(())
    }
}

/// Whether `newer` is a later version that semantic versioning lets stand in for `older`.
fn succeeds(newer: &str, older: &str) -> bool {
    let numbers = |version: &str| {
        version.split('.').map(|number| number.parse().ok()).collect::<Option<Vec<u64>>>()
    };
    let both = numbers(newer).zip(numbers(older));
    both.is_some_and(|(newer, older)| newer[0] == older[0] && newer[0] > 0 && newer > older)
}

/// Both are one for the whole process here, as they are in the host.
fn follow_surroundings(request: &proto::FileCall) -> Result<()> {
    request.umask.into_iter().for_each(crate::sys::set_umask);
    if request.directory.is_empty() {
        return Ok(());
    }
    std::env::set_current_dir(Path::new(&request.directory).as_std()).map_err(|error| {
        Error::from(error).context("its worker cannot enter the working directory")
    })
}
