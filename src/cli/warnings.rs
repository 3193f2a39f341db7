//! Shows a command's user the warnings of the layers below, which a mount would log.

use std::fmt;

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::failure::complain;

struct Forwarder(fn(fmt::Arguments<'_>));

impl<S: Subscriber> Layer<S> for Forwarder {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut |_: &Field, message: &dyn fmt::Debug| {
            self.0(format_args!("{message:?}"));
        });
    }
}

pub fn show(about_the_store: bool) {
    forward_warnings(about_the_store, |message| {
        complain(format_args!("warning: {message}"))
    });
}

/// A store that nobody asked for may fail in silence, as it does where there is no home folder.
pub fn forward_warnings(about_the_store: bool, sink: fn(fmt::Arguments<'_>)) {
    let store = if about_the_store {
        LevelFilter::WARN
    } else {
        LevelFilter::OFF
    };
    let targets = Targets::new()
        .with_target("lzofs", LevelFilter::WARN)
        .with_target("lzofs_core::scan::store", store);
    let subscriber = tracing_subscriber::registry()
        .with(targets)
        .with(Forwarder(sink));
    let _ = tracing::subscriber::set_global_default(subscriber);
}
