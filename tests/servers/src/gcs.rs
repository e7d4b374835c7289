//! Google Cloud Storage in memory, with one bucket called `bucket`. It has what the emulators lack:
//! preconditions, resumable and XML multipart uploads, and batches. It stores any key.

use crate::http::{Head, Response, Server, decode};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

const OBJECTS: &str = "/storage/v1/b/bucket/o";

pub struct Gcs {
    pub server: Server,
    store: Arc<Mutex<Store>>,
}

#[derive(Default)]
struct Store {
    /// Each with its generation.
    objects: BTreeMap<String, (Arc<Vec<u8>>, u64)>,
    uploads: HashMap<String, Upload>,
    counter: u64,
}

struct Upload {
    name: String,
    condition: Option<String>,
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

    /// As another client would.
    pub fn put(&self, key: &str, content: impl Into<Vec<u8>>) {
        self.store.lock().unwrap().put(key, Arc::new(content.into()));
    }

    pub fn keys(&self) -> Vec<String> {
        self.store.lock().unwrap().objects.keys().cloned().collect()
    }

    pub fn content(&self, key: &str) -> Arc<Vec<u8>> {
        self.store.lock().unwrap().objects[key].0.clone()
    }

    pub fn unfinished_uploads(&self) -> usize {
        self.store.lock().unwrap().uploads.len()
    }
}

type Answer = Result<Response, Response>;

impl Store {
    fn put(&mut self, name: &str, content: Arc<Vec<u8>>) -> Value {
        self.counter += 1;
        self.objects.insert(name.into(), (content, self.counter));
        self.resource(name)
    }

    fn resource(&self, name: &str) -> Value {
        let (content, generation) = &self.objects[name];
        json!({
            "name": name, "size": content.len().to_string(), "generation": generation.to_string(), "etag": format!("e{generation}"),
            "updated": iso_time(), "timeStorageClassUpdated": iso_time(),
            "contentType": "application/octet-stream", "md5Hash": "",
        })
    }

    fn find(&self, name: &str) -> Result<&(Arc<Vec<u8>>, u64), Response> {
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

    fn begin(&mut self, name: String, condition: Option<String>) -> String {
        self.counter += 1;
        self.uploads
            .insert(self.counter.to_string(), Upload { name, condition, parts: BTreeMap::new() });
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
            let id = self.begin(decode(name), None);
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
                Some("media") => return done(self.put(&name, Arc::new(body))),
                Some("multipart") => return done(self.put(&name, Arc::new(second_part(&body)))),
                _ => {}
            }
            let (host, id) =
                (request.header("host").unwrap_or_default(), self.begin(name, condition));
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
            let content = self.find(&decode(from))?.0.clone();
            let (len, resource) = (content.len().to_string(), self.put(&decode(to), content));
            return done(
                json!({"done": true, "totalBytesRewritten": len, "objectSize": len, "resource": resource}),
            );
        }
        let name = decode(name);
        let (content, generation) = self.find(&name)?;
        self.check(&name, condition)?;
        match (method, request.query("alt")) {
            ("DELETE", _) => Ok(self
                .objects
                .remove(&name)
                .map_or_else(|| failure(404, ""), |_| Response::new(204, ""))),
            (_, Some(_)) => Ok(Response::ranged(request.header("range"), content)
                .with("x-goog-generation", generation)
                .with("etag", "\"other\"")),
            _ => done(self.resource(&name)),
        }
    }

    /// Google's C++ client reads and writes objects through the XML API where it can.
    fn answer_xml(&mut self, request: &Head, name: &str, body: Vec<u8>) -> Answer {
        if request.method == "PUT" {
            self.check(name, request.header("x-goog-if-generation-match").map(Into::into))?;
            self.put(name, Arc::new(body));
            return Ok(Response::new(200, ""));
        }
        Ok(Response::ranged(request.header("range"), &self.find(name)?.0))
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
        let Upload { name, condition, parts } = self.uploads.remove(id).unwrap();
        self.check(&name, condition)?;
        let resource = self.put(&name, Arc::new(parts.into_values().collect::<Vec<_>>().concat()));
        Ok(Response::new(
            200,
            if is_resumable {
                resource.to_string()
            } else {
                "<CompleteMultipartUploadResult/>".into()
            },
        ))
    }

    fn list(&self, request: &Head) -> Value {
        let [prefix, delimiter, after] = ["prefix", "delimiter", "pageToken"]
            .map(|name| request.query(name).unwrap_or_default());
        let limit = request.query("maxResults").map_or(1000, |limit| limit.parse().unwrap());
        let names = self
            .objects
            .range(prefix.clone()..)
            .map(|(name, _)| name)
            .take_while(|name| name.starts_with(&prefix));
        let rolled_up = names.map(|name| {
            match name[prefix.len()..].find('/').filter(|_| !delimiter.is_empty()) {
                Some(slash) => (&name[..=prefix.len() + slash], true),
                None => (&name[..], false),
            }
        });
        let mut found: Vec<_> = rolled_up.filter(|(name, _)| **name > *after).collect();
        found.dedup();
        let (page, is_last) = (&found[..found.len().min(limit)], found.len() <= limit);
        let items: Vec<_> = page
            .iter()
            .filter(|(_, is_prefix)| !is_prefix)
            .map(|(name, _)| self.resource(name))
            .collect();
        let prefixes: Vec<_> =
            page.iter().filter(|(_, is_prefix)| *is_prefix).map(|(name, _)| name).collect();
        let mut listing = json!({"items": items, "prefixes": prefixes});
        if let Some((name, _)) = page.last().filter(|_| !is_last) {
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

/// The content in a multipart upload, which follows the metadata.
fn second_part(body: &[u8]) -> Vec<u8> {
    let after = |from: usize, mark: &[u8]| {
        from + body[from..].windows(mark.len()).position(|window| window == mark).unwrap()
            + mark.len()
    };
    let boundary = &body[..after(0, b"\r\n") - 2];
    let start = after(after(boundary.len(), boundary), b"\r\n\r\n");
    body[start..after(start, boundary) - boundary.len() - 2].to_vec()
}

/// When the first object was described, which is near enough to when any was written.
fn iso_time() -> &'static str {
    static FIRST: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    FIRST.get_or_init(|| jiff::Timestamp::now().to_string())
}
