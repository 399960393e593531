mod packaging;
mod parameters;
mod reading;
