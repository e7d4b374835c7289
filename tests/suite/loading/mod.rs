mod allocation;
mod discovery;
mod header;
mod lifetimes;
mod options;
mod refusal;
mod services;
mod versions;
