mod faults;
mod results;
mod stored;
mod support;
