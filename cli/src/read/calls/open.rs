//! A call that has begun and may still gain operations.

use std::rc::Rc;

use crate::model::{
    FoundBy, Id, InstanceData, Mode, Nanos, Origin, Path, Source, Span, Table, Text,
};
use crate::read::builder::Builder;

/// What a call is known as.
#[derive(Clone, Debug)]
pub struct Label {
    pub name: Id<Text>,
    pub path: Path,
    pub found_by: FoundBy,
    pub inferred: bool,
    /// It matched `--call`.
    pub chosen: bool,
    pub source: Option<Rc<Source>>,
}

/// One label for each call that was captured, even where two are alike.
pub type Templates = Table<Label>;

impl Label {
    pub fn origin(&self, mode: Mode, launched_from: Path) -> Origin {
        let Label {
            name,
            path,
            found_by,
            inferred,
            ..
        } = *self;
        Origin {
            name,
            path,
            mode,
            found_by,
            inferred,
            source: self.source.clone(),
            launched_from,
        }
    }
}

pub struct OpenCall {
    pub label: Label,
    pub queries: u64,
    /// Its instance once something has run, and the host span from the first operation on.
    direct: Option<(Id<InstanceData>, Span)>,
    template: Option<Id<Label>>,
}

impl OpenCall {
    pub fn new(label: Label) -> Self {
        OpenCall {
            label,
            queries: 0,
            direct: None,
            template: None,
        }
    }

    /// The instance for an operation that runs now.
    pub fn add(&mut self, builder: &mut Builder, host: Span) -> Id<InstanceData> {
        let (instance, _) = *self
            .direct
            .get_or_insert_with(|| (builder.begin_instance(), host));
        self.extend(host.end);
        instance
    }

    pub fn extend(&mut self, end: u64) {
        if let Some((_, span)) = &mut self.direct {
            span.end = span.end.max(end);
        }
    }

    /// The template for an operation that is captured.
    pub fn template(&mut self, templates: &mut Templates) -> Id<Label> {
        *self
            .template
            .get_or_insert_with(|| templates.push(self.label.clone()))
    }

    /// `range` is the call's host span, if a range marked it.
    pub fn close(self, builder: &mut Builder, templates: &mut Templates, range: Option<Span>) {
        if let Some((instance, operations)) = self.direct {
            let host = range.unwrap_or(operations);
            builder.trace.instances[instance] = InstanceData {
                origin: builder.origins.id(self.label.origin(Mode::Direct, None)),
                members_end: 0,
                lead: Nanos::new(operations.start.saturating_sub(host.start)),
                host_time: Nanos::new(host.duration()),
                query_time: Nanos::new(self.queries),
            };
        }
        if let Some(template) = self.template {
            templates[template] = self.label;
        }
    }
}
