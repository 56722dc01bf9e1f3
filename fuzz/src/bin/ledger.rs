#![no_main]
snapkeep_fuzz::target!();
