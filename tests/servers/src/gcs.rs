//! Google Cloud Storage in memory, with one bucket called `bucket`. It has what the emulators lack:
//! preconditions, resumable and XML multipart uploads, and batches, and it unpacks gzip for a client that
//! does not accept it. It stores any key.

use crate::http::{Head, Response, Server, decode};
use crate::object::{self, Object, Objects, STANDARD};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

const OBJECTS: &str = "/storage/v1/b/bucket/o";
/// The JSON fields for [`STANDARD`], in its order.
const FIELDS: [&str; 5] =
    ["cacheControl", "contentDisposition", "contentEncoding", "contentLanguage", "contentType"];

pub struct Gcs {
    pub server: Server,
    store: Arc<Mutex<Store>>,
}

#[derive(Default)]
struct Store {
    /// Each with its generation.
    objects: BTreeMap<String, (Object, u64)>,
    uploads: HashMap<String, Upload>,
    counter: u64,
}

struct Upload {
    name: String,
    condition: Option<String>,
    /// It has no content yet.
    object: Object,
    /// By part number, or for a resumable upload, by offset.
    parts: BTreeMap<usize, Vec<u8>>,
}

fn failure(status: u16, message: &str) -> Response {
    Response::new(status, json!({"error": {"code": status, "message": message}}).to_string())
}

impl Gcs {
    /// It wants this bearer token, if there is one.
    pub fn start(token: Option<&'static str>) -> Self {
        let store = Arc::<Mutex<Store>>::default();
        let shared = store.clone();
        let server = Server::answering(move |request, body| {
            // A resumable upload's URL is its own credential.
            let token = token.filter(|_| request.query("upload_id").is_none());
            match token.map(|token| format!("Bearer {token}")) {
                Some(wanted) if request.header("authorization") != Some(&wanted) => {
                    failure(401, "Invalid Credentials")
                }
                _ => shared.lock().unwrap().answer(request, body).unwrap_or_else(|refusal| refusal),
            }
        });
        Self { server, store }
    }

    pub fn unfinished_uploads(&self) -> usize {
        self.store.lock().unwrap().uploads.len()
    }
}

impl Objects for Gcs {
    fn swap(&self, key: &str, object: Option<Object>) -> Option<Object> {
        let mut store = self.store.lock().unwrap();
        let old = store.objects.remove(key);
        object.into_iter().for_each(|object| drop(store.put(key, object)));
        old.map(|(old, _)| old)
    }

    fn all(&self) -> BTreeMap<String, Object> {
        let store = self.store.lock().unwrap();
        store.objects.iter().map(|(key, (object, _))| (key.clone(), object.clone())).collect()
    }
}

type Answer = Result<Response, Response>;

impl Store {
    fn put(&mut self, name: &str, object: Object) -> Value {
        self.counter += 1;
        self.objects.insert(name.into(), (object, self.counter));
        self.resource(name)
    }

    fn resource(&self, name: &str) -> Value {
        let ((object, generation), time) = (&self.objects[name], object::written_at().to_string());
        let mut resource = json!({
            "name": name, "size": object.content.len().to_string(), "generation": generation.to_string(),
            "etag": format!("e{generation}"), "updated": time, "timeStorageClassUpdated": time,
            "contentType": "application/octet-stream", "md5Hash": "",
        });
        for (name, value) in &object.properties {
            match STANDARD.iter().position(|standard| standard == name) {
                Some(index) => resource[FIELDS[index]] = json!(value),
                None => resource["metadata"][&name["meta-".len()..]] = json!(value),
            }
        }
        resource
    }

    fn find(&self, name: &str) -> Result<&(Object, u64), Response> {
        self.objects.get(name).ok_or_else(|| failure(404, "No such object"))
    }

    fn check(&self, name: &str, condition: Option<String>) -> Result<(), Response> {
        let generation = self.objects.get(name).map_or(0, |object| object.1).to_string();
        if condition.is_none_or(|wanted| wanted == generation) {
            Ok(())
        } else {
            Err(failure(412, "Precondition Failed"))
        }
    }

    fn begin(&mut self, name: String, condition: Option<String>, object: Object) -> String {
        self.counter += 1;
        self.uploads.insert(
            self.counter.to_string(),
            Upload { name, condition, object, parts: BTreeMap::new() },
        );
        self.counter.to_string()
    }

    fn answer(&mut self, request: &Head, body: Vec<u8>) -> Answer {
        let (method, path, condition) =
            (&*request.method, request.path(), request.query("ifGenerationMatch"));
        let done = |value: Value| Ok(Response::new(200, value.to_string()));
        if let Some(id) = request.query("upload_id").or(request.query("uploadId")) {
            return self.continue_upload(request, &id, body);
        } else if let Some(name) =
            path.strip_prefix("/bucket/").filter(|_| request.query("uploads").is_some())
        {
            let id = self.begin(
                decode(name),
                None,
                Object::described_by(request, "x-goog-", Vec::new()),
            );
            return Ok(Response::new(
                200,
                format!(
                    "<InitiateMultipartUploadResult><UploadId>{id}</UploadId></InitiateMultipartUploadResult>"
                ),
            ));
        } else if let Some(name) = path.strip_prefix("/bucket/") {
            return self.answer_xml(request, &decode(name), body);
        } else if path == "/storage/v1/b/bucket" {
            return done(json!({"name": "bucket"}));
        } else if path == "/batch/storage/v1" {
            return Ok(self.delete_batch(&String::from_utf8_lossy(&body)));
        } else if path.strip_prefix("/upload") == Some(OBJECTS) {
            let name = request.query("name").unwrap_or_default();
            self.check(&name, condition.clone())?;
            match request.query("uploadType").as_deref() {
                Some("media") => return done(self.put(&name, Object::new(body))),
                Some("multipart") => return done(self.put(&name, in_two_parts(&body))),
                _ => {}
            }
            let (host, id) = (
                request.header("host").unwrap_or_default(),
                self.begin(name, condition, described_by(&body, &[])),
            );
            return Ok(Response::new(200, "").with(
                "location",
                format!("http://{host}{path}?uploadType=resumable&upload_id={id}"),
            ));
        } else if path == OBJECTS {
            return done(self.list(request));
        }
        let name = path
            .strip_prefix(OBJECTS)
            .and_then(|rest| rest.strip_prefix('/'))
            .ok_or_else(|| failure(404, "The specified bucket does not exist."))?;
        if let Some((from, to)) = name.split_once("/rewriteTo/b/bucket/o/") {
            let (from, to) = (decode(from), decode(to));
            let object = self.find(&from)?.0.clone();
            self.check(&from, request.query("ifSourceGenerationMatch"))?;
            self.check(&to, condition)?;
            let (len, resource) = (object.content.len().to_string(), self.put(&to, object));
            return done(
                json!({"done": true, "totalBytesRewritten": len, "objectSize": len, "resource": resource}),
            );
        }
        let name = decode(name);
        let (object, generation) = self.find(&name)?;
        self.check(&name, condition)?;
        match (method, request.query("alt")) {
            ("DELETE", _) => Ok(self
                .objects
                .remove(&name)
                .map_or_else(|| failure(404, ""), |_| Response::new(204, ""))),
            (_, Some(_)) => Ok(download(request, object)
                .with("x-goog-generation", generation)
                .with("etag", "\"other\"")),
            _ => done(self.resource(&name)),
        }
    }

    /// Google's C++ client reads and writes objects through the XML API where it can.
    fn answer_xml(&mut self, request: &Head, name: &str, body: Vec<u8>) -> Answer {
        if request.method == "PUT" {
            self.check(name, request.header("x-goog-if-generation-match").map(Into::into))?;
            self.put(name, Object::described_by(request, "x-goog-", body));
            return Ok(Response::new(200, ""));
        }
        Ok(download(request, &self.find(name)?.0))
    }

    fn continue_upload(&mut self, request: &Head, id: &str, body: Vec<u8>) -> Answer {
        let is_resumable = request.query("upload_id").is_some();
        let upload = self.uploads.get_mut(id).ok_or_else(|| failure(404, "No such upload"))?;
        match (&*request.method, request.query("partNumber")) {
            ("DELETE", _) => {
                self.uploads.remove(id);
                return Ok(Response::new(if is_resumable { 499 } else { 204 }, ""));
            }
            (_, Some(number)) => {
                upload.parts.insert(number.parse().unwrap(), body);
                return Ok(Response::new(200, "").with("etag", format!("\"{number}\"")));
            }
            ("PUT", _) => {
                let range = request.header("content-range").unwrap_or_default();
                let first = range
                    .trim_start_matches("bytes ")
                    .split('-')
                    .next()
                    .and_then(|first| first.parse().ok());
                upload.parts.extend(first.map(|first| (first, body)));
                if range.ends_with("/*") {
                    return Ok(Response::new(308, "").with(
                        "range",
                        format!(
                            "bytes=0-{}",
                            upload.parts.values().map(Vec::len).sum::<usize>() - 1
                        ),
                    ));
                }
            }
            _ if upload.parts.values().rev().skip(1).any(|part| part.len() < 5 << 20) => {
                return Err(failure(400, "EntityTooSmall"));
            }
            _ if String::from_utf8_lossy(&body).matches("<Part>").count() != upload.parts.len() => {
                return Err(failure(400, "InvalidPart"));
            }
            _ => {}
        }
        let Upload { name, condition, mut object, parts } = self.uploads.remove(id).unwrap();
        self.check(&name, condition)?;
        object.content = Arc::new(parts.into_values().collect::<Vec<_>>().concat());
        let resource = self.put(&name, object).to_string();
        let body = if is_resumable { &resource } else { "<CompleteMultipartUploadResult/>" };
        Ok(Response::new(200, body).with("x-goog-generation", self.counter))
    }

    fn list(&self, request: &Head) -> Value {
        let wanted = ["prefix", "delimiter", "pageToken"]
            .map(|name| request.query(name).unwrap_or_default());
        let limit = request.query("maxResults").map_or(1000, |limit| limit.parse().unwrap());
        let (page, has_more) = object::page(&self.objects, wanted, limit);
        let of_kind = |kind| {
            page.iter().filter(move |(_, is_prefix)| *is_prefix == kind).map(|(name, _)| *name)
        };
        let items: Vec<_> = of_kind(false).map(|name| self.resource(name)).collect();
        let mut listing = json!({"items": items, "prefixes": of_kind(true).collect::<Vec<_>>()});
        if let Some((name, _)) = page.last().filter(|_| has_more) {
            listing["nextPageToken"] = json!(name);
        }
        listing
    }

    fn delete_batch(&mut self, body: &str) -> Response {
        let names = body.lines().filter_map(|line| {
            line.strip_prefix("DELETE ")?.split_once("/o/")?.1.split(' ').next()
        });
        let parts = names.map(|name| {
            let status = if self.objects.remove(&decode(name)).is_some() { "204 No Content" } else { "404 Not Found" };
            format!("--batch\r\nContent-Type: application/http\r\n\r\nHTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n\r\n")
        });
        Response::new(200, parts.collect::<String>() + "--batch--\r\n")
            .with("content-type", "multipart/mixed; boundary=batch")
    }
}

/// What is stored as gzip is sent unpacked, chunked and whole, unless the request accepts gzip.
fn download(request: &Head, object: &Object) -> Response {
    let accepts_gzip = request.header("accept-encoding").is_some_and(|all| all.contains("gzip"));
    let stored = Response::ranged(request.header("range"), &object.content);
    let response = match object.unpacked() {
        Some(_) if accepts_gzip => stored.with("content-encoding", "gzip"),
        Some(text) => Response::new(200, text).with("transfer-encoding", "chunked"),
        None => stored,
    };
    let coding = object.properties.get("content-encoding").map_or("identity", |coding| coding);
    response
        .with("x-goog-stored-content-encoding", coding)
        .with("x-goog-stored-content-length", object.content.len())
}

fn described_by(resource: &[u8], content: &[u8]) -> Object {
    let resource: Value = serde_json::from_slice(resource).unwrap_or_default();
    let standard =
        STANDARD.into_iter().zip(FIELDS).map(|(name, field)| (name.to_owned(), &resource[field]));
    let own = resource["metadata"].as_object().into_iter().flatten();
    let all = standard.chain(own.map(|(name, value)| (format!("meta-{name}"), value)));
    let properties = all.filter_map(|(name, value)| Some((name, value.as_str()?.to_owned())));
    Object { properties: properties.collect(), ..Object::new(content) }
}

/// The body of a multipart upload has the resource, and then the content.
fn in_two_parts(body: &[u8]) -> Object {
    let after = |from: usize, mark: &[u8]| {
        from + body[from..].windows(mark.len()).position(|window| window == mark).unwrap()
            + mark.len()
    };
    let boundary = &body[..after(0, b"\r\n") - 2];
    let part = |from: usize| {
        let start = after(from, b"\r\n\r\n");
        &body[start..after(start, boundary) - boundary.len() - 2]
    };
    described_by(part(0), part(after(boundary.len(), boundary)))
}
