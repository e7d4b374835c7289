mod aliases;
mod copying;
mod fallbacks;
mod glob;
mod moving;
mod uris;
