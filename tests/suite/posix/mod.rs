//! What is special to the POSIX plugin. The compliance suite has the rest.

mod access;
mod copy;
mod faults;
mod special_files;
mod trees;
