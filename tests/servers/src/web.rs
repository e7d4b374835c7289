//! A directory on the web.

use crate::http::{Response, Server, decode};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

/// The first segment of a path picks the manner: `good`; `whole`, which ignores ranges; `chunked`,
/// which also gives no length; `bare`, which names no version; `lax`, which ignores conditions;
/// `moved`, which redirects; and `loop`.
pub fn web_server(directory: PathBuf) -> Server {
    Server::answering(move |request, _| {
        let (manner, name) = request.path()[1..].split_once('/').unwrap_or_default();
        let path = directory.join(decode(name));
        let (Ok(stat), Ok(content)) = (path.metadata(), std::fs::read(&path)) else {
            return Response::new(404, "");
        };
        let (tag, range) = (
            format!("\"{}-{}-{}\"", stat.ino(), stat.mtime(), stat.mtime_nsec()),
            request.header("range"),
        );
        match manner {
            "good" if request.header("if-match").is_some_and(|wanted| wanted != tag) => {
                Response::new(412, "")
            }
            "good" | "lax" => Response::ranged(range, &content).with("etag", tag),
            "whole" => Response::new(200, content).with("etag", tag),
            "chunked" => Response::new(200, content).with("transfer-encoding", "chunked"),
            "bare" => Response::ranged(range, &content),
            "moved" => Response::new(302, "").with("location", format!("/good/{name}")),
            _ => Response::new(302, "").with("location", &request.target),
        }
    })
}
