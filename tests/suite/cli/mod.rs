mod describing;
mod reading;
mod tensors;
mod terminal;
mod writing;
