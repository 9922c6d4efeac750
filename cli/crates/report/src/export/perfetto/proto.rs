//! The few messages and fields of Perfetto's trace format that the export uses.

use prost::Message;

/// A file is any number of these, one after another.
#[derive(Message)]
pub struct Trace {
    #[prost(message, required, tag = "1")]
    pub packet: Packet,
}

#[derive(Message)]
pub struct Packet {
    #[prost(uint64, optional, tag = "8")]
    pub timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    pub sequence: u32,
    #[prost(message, optional, tag = "11")]
    pub event: Option<Event>,
    #[prost(message, optional, tag = "12")]
    pub interned: Option<Interned>,
    #[prost(uint32, tag = "13")]
    pub sequence_flags: u32,
    #[prost(message, optional, tag = "60")]
    pub track: Option<Track>,
}

impl Packet {
    pub const CLEARS_INTERNED: u32 = 1;
    pub const NEEDS_INTERNED: u32 = 2;
}

#[derive(Message)]
pub struct Track {
    #[prost(uint64, tag = "1")]
    pub uuid: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(uint64, optional, tag = "5")]
    pub parent: Option<u64>,
    #[prost(int32, tag = "11")]
    pub child_ordering: i32,
    #[prost(int32, tag = "12")]
    pub rank: i32,
}

impl Track {
    pub const BY_RANK: i32 = 3;
}

#[derive(Message)]
pub struct Event {
    #[prost(uint64, optional, tag = "3")]
    pub category: Option<u64>,
    #[prost(message, repeated, tag = "4")]
    pub arguments: Vec<Argument>,
    #[prost(int32, tag = "9")]
    pub kind: i32,
    #[prost(uint64, optional, tag = "10")]
    pub name: Option<u64>,
    #[prost(uint64, tag = "11")]
    pub track: u64,
    #[prost(fixed64, repeated, packed = "false", tag = "47")]
    pub flows_begun: Vec<u64>,
    #[prost(fixed64, optional, tag = "48")]
    pub flow_ended: Option<u64>,
}

impl Event {
    pub const BEGIN: i32 = 1;
    pub const END: i32 = 2;
    pub const INSTANT: i32 = 3;
}

#[derive(Message)]
pub struct Argument {
    #[prost(uint64, tag = "1")]
    pub name: u64,
    #[prost(uint64, optional, tag = "3")]
    pub integer: Option<u64>,
    #[prost(double, optional, tag = "5")]
    pub real: Option<f64>,
    #[prost(uint64, optional, tag = "17")]
    pub text: Option<u64>,
}

/// Strings that this packet and later ones refer to by number.
#[derive(PartialEq, Message)]
pub struct Interned {
    #[prost(message, repeated, tag = "1")]
    pub categories: Vec<InternedString>,
    #[prost(message, repeated, tag = "2")]
    pub event_names: Vec<InternedString>,
    #[prost(message, repeated, tag = "3")]
    pub argument_names: Vec<InternedString>,
    #[prost(message, repeated, tag = "29")]
    pub argument_texts: Vec<InternedString>,
}

#[derive(PartialEq, Message)]
pub struct InternedString {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(string, tag = "2")]
    pub text: String,
}
