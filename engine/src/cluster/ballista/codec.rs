//! How our plan nodes, the user's SQL functions and our errors travel between processes.

use std::{fmt, sync::Arc};

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::{
    error::{DataFusionError, Result as FusionResult},
    execution::TaskContext,
    logical_expr::{AggregateUDF, ScalarUDF},
    physical_plan::ExecutionPlan,
};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use serde::{Deserialize, Serialize};
use tablecast_core::{
    Error, Result,
    internal::{RemoteFiles, WriteSpec},
};

use super::{
    envelope,
    scan::{Reading, Scan},
    write::Write,
};
use crate::sql;

/// It leads a node of ours, with the version that must match. No protobuf message begins with 0.
const MARK: &str = concat!("\0tablecast ", env!("CARGO_PKG_VERSION"), "\0");

/// It leads an error of ours, within the text that Ballista makes of every error.
const SEAL: &str = "tablecast-error-";

/// The plans of a large table's deleted rows outgrow gRPC's usual limit.
pub(super) const MESSAGE_BYTES: u32 = 256 << 20;

type Report = dyn Fn(fmt::Arguments<'_>) + Send + Sync;

/// The machine that a node was decoded on. Only an executor has the store's files.
#[derive(Clone, Default)]
pub(super) struct Site(Option<(RemoteFiles, Arc<Report>)>);

impl Site {
    pub fn executor(remote_files: RemoteFiles, report: Arc<Report>) -> Self {
        Self(Some((remote_files, report)))
    }

    pub fn remote_files(&self) -> Result<&RemoteFiles> {
        let remote_files = self.0.as_ref().map(|(remote_files, _)| remote_files);
        remote_files.ok_or_else(|| Error::bug("a cluster's plan was run outside an executor"))
    }

    pub fn report(&self, work: fmt::Arguments<'_>) {
        self.0.iter().for_each(|(_, report)| report(work));
    }
}

impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Site").field(&self.remote_files().ok().map(RemoteFiles::address)).finish()
    }
}

#[derive(Serialize, Deserialize)]
enum Node {
    Scan(Reading),
    Write(WriteSpec),
}

#[derive(Debug, Default)]
pub(super) struct Codec {
    pub site: Site,
    pub udfs: Vec<ScalarUDF>,
    pub ballista: BallistaPhysicalExtensionCodec,
}

impl Codec {
    fn decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let json = bytes.strip_prefix(MARK.as_bytes()).ok_or_else(|| {
            Error::config(concat!(
                "the cluster runs another Tablecast, ",
                env!("CARGO_PKG_VERSION")
            ))
            .hint("start the workers and the cluster from one binary")
        })?;
        let site = self.site.clone();
        match (serde_json::from_slice(json)?, inputs) {
            (Node::Scan(reading), [shares]) => {
                Ok(Arc::new(Scan::new(reading, shares.clone(), site)))
            }
            (Node::Write(spec), [rows, places]) => {
                Ok(Arc::new(Write::new(spec, [rows.clone(), places.clone()], site)))
            }
            _ => Err(Error::bug("a plan node has the wrong number of inputs")),
        }
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> FusionResult<Arc<dyn ExecutionPlan>> {
        match bytes {
            [envelope::MARK, plan @ ..] => Ok(envelope::open(plan, context, self)),
            [0, ..] => self.decode(bytes, inputs).map_err(sealed),
            _ => self.ballista.try_decode(bytes, inputs, context, converter),
        }
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> FusionResult<()> {
        let ours = if let Some(scan) = node.downcast_ref::<Scan>() {
            Node::Scan(scan.reading.clone())
        } else if let Some(write) = node.downcast_ref::<Write>() {
            Node::Write(write.spec.clone())
        } else {
            let step = node.name().to_owned();
            let encoded = self.ballista.try_encode(node, bytes, converter);
            return encoded.map_err(|_| sealed(unsendable(format_args!("its step `{step}`"))));
        };
        bytes.extend(MARK.as_bytes());
        serde_json::to_writer(bytes, &ours).map_err(|error| sealed(error.into()))
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> FusionResult<()> {
        bytes.extend(sql::wire::describe(function).map_err(sealed)?);
        Ok(())
    }

    fn try_decode_udaf(&self, name: &str, _: &[u8]) -> FusionResult<Arc<AggregateUDF>> {
        sql::wire::aggregate(name)
            .ok_or_else(|| sealed(unsendable(format_args!("its aggregate `{name}`"))))
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> FusionResult<Arc<ScalarUDF>> {
        if !bytes.is_empty() {
            return sql::wire::function(bytes).map(Arc::new).map_err(sealed);
        }
        let mut known = self.udfs.iter().cloned().chain(sql::wire::named_functions());
        known.find(|udf| udf.name() == name).map(Arc::new).ok_or_else(|| {
            let error = Error::config(format!("the cluster has no SQL function `{name}`"));
            sealed(
                error.hint("add it with `Settings::udf`, and start the cluster from that program"),
            )
        })
    }
}

pub(super) fn unsendable(what: impl fmt::Display) -> Error {
    Error::config(format!("the query can't be sent to a cluster, for {what}"))
        .hint("write that part another way, or move it to a transformer with no `engine`")
}

/// An error in a form that [`unsealed`] recovers from any text that quotes it.
pub(super) fn sealed(error: Error) -> DataFusionError {
    let json = serde_json::to_vec(&error).unwrap_or_default();
    DataFusionError::Execution(format!("{SEAL}{}", hex::encode(json)))
}

pub(super) fn unsealed(text: &str) -> Option<Error> {
    let digits = text.split_once(SEAL)?.1.split(|it: char| !it.is_ascii_hexdigit()).next()?;
    serde_json::from_slice(&hex::decode(digits).ok()?).ok()
}
