mod describing;
mod installing;
mod reading;
mod tensors;
mod terminal;
mod writing;
