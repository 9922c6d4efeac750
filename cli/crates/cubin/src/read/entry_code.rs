//! Reads the image of one entry a second time, to show its code.

use std::fs::File;

use super::error::{Error, Fault, corrupt};
use super::graph::{NodeId, Role};
use super::image::parse;
use super::unpack::Unpacker;
use crate::binary::Placed;
use crate::fingerprint::Scheme;
use crate::span::Location;

pub struct EntryCode {
    pub image: Vec<u8>,
    /// The kernel, and then the functions of its image that it reaches.
    pub functions: Vec<Function>,
}

pub struct Function {
    pub symbol: String,
    /// The function's index in a cubin's symbol table.
    pub symbol_index: usize,
    /// The function's definition, if the image is PTX.
    pub text: String,
}

pub fn entry_code(placed: &Placed) -> Result<EntryCode, Error> {
    read_entry(placed).map_err(|fault| Error {
        path: placed.binary.path.clone(),
        fault,
    })
}

fn read_entry(placed: &Placed) -> Result<EntryCode, Fault> {
    let Location { payload, part } = placed.image.location;
    let mut unpacker = Unpacker::default();
    let image = part.within(unpacker.unpack(&File::open(&placed.binary.path)?, &payload)?);
    let graph = parse(placed.image.target.kind, image, "", Scheme::default())?.graph;
    let is_code = |role| matches!(role, Role::Kernel { .. } | Role::Function);
    let kernel = (graph.nodes.iter())
        .position(|node| is_code(node.role) && node.symbol == placed.entry.symbol.as_bytes())
        .ok_or_else(|| corrupt("a kernel is no longer in it"))?;
    let reached = graph.reach(NodeId(kernel)).nodes.into_iter();
    let functions = reached
        .map(|id| graph.node(id))
        .filter(|node| is_code(node.role));
    let functions = functions.map(|node| Function {
        symbol: String::from_utf8_lossy(node.symbol).into_owned(),
        symbol_index: node.symbol_index,
        text: String::from_utf8_lossy(node.text).into_owned(),
    });
    Ok(EntryCode {
        functions: functions.collect(),
        image: image.to_vec(),
    })
}
