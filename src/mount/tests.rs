pub const NAME_THAT_PANICS: &str = "panic here";
