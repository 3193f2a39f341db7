//! The NameNodes of one cluster, of which one is active.
//!
//! A standby says so at once, but a host that is down says nothing, and neither does an active
//! NameNode while it is busy. So no NameNode is given up on: after a short silence the next is
//! asked too, and the first real answer counts.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hadoop_native::config::Configuration;
use hadoop_native::rpc::{RpcConnection, RpcConnectionSettings};
use hadoop_native::security::KerberosServerPrincipal;
use hdfs_native::{Client, ClientBuilder};
use lzofs_format::error::Result;
use lzofs_threads::sync::Mutex;
use prost::Message;
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::faults::fault;
use super::messages::{
    Blocks, BlocksReply, BlocksRequest, Entry, EntryReply, EntryRequest, Listing, ListingReply,
    ListingRequest,
};
use super::settings::Settings;
use crate::backend::{Attempt, Fault, Remedy};
use crate::keys::{absent, invalid};
use crate::retry::Meter;

const DEFAULT_PORT: u16 = 8020;
const ASK_NEXT_AFTER: Duration = Duration::from_secs(2);
/// Enough to try each NameNode of a name service. Longer waits are the retrier's.
const FAILOVER: [(&str, &str); 3] = [
    ("dfs.client.failover.max.attempts", "4"),
    ("dfs.client.failover.sleep.base.millis", "10"),
    ("ipc.client.connect.timeout", "4000"),
];
/// So that a read passes a silent DataNode before it counts as stalled.
const READ_TIMEOUT: (&str, &str) = ("dfs.client.socket-timeout", "4000");
/// Keeps the libraries from reading Hadoop's files by themselves.
const NO_FOLDER: &str = "/dev/null";

pub type Connection = RpcConnection<()>;

pub struct Cluster {
    /// A name service, or a host and a port.
    name: String,
    is_name_service: bool,
    user: Option<String>,
    pub settings: Arc<Settings>,
    configuration: Configuration,
    name_nodes: Vec<NameNode>,
    /// The one that answered last.
    active: AtomicUsize,
}

#[derive(Default)]
struct NameNode {
    address: String,
    connection: Mutex<Option<Arc<Connection>>>,
    connecting: tokio::sync::Mutex<()>,
    /// Clients that try this NameNode first.
    reading: OnceLock<Result<Client>>,
    writing: OnceLock<Result<Client>>,
}

impl Cluster {
    pub async fn at(host: &str, user: Option<&str>, settings: &Arc<Settings>) -> Result<Self> {
        // Hadoop lets the URL of a name service have a port.
        let service = host.split(':').next().unwrap_or(host);
        let addresses = name_service(service, settings).await?;
        let name = match addresses {
            Some(_) => service.to_owned(),
            None if host.contains(':') => host.to_owned(),
            None => format!("{host}:{DEFAULT_PORT}"),
        };
        let name_node = |address| NameNode {
            address,
            ..NameNode::default()
        };
        let configuration = Configuration::new(Some(NO_FOLDER.into()), Some(values(settings)));
        Ok(Self {
            is_name_service: addresses.is_some(),
            name_nodes: (addresses.unwrap_or(vec![name.clone()]).into_iter())
                .map(name_node)
                .collect(),
            name,
            user: user.map(String::from),
            settings: Arc::clone(settings),
            configuration: configuration.map_err(invalid)?,
            active: AtomicUsize::new(0),
        })
    }

    /// Starts at the NameNode that answered last, so ask a [`Place`] something first.
    pub fn reading_client(&self) -> Result<Client> {
        self.client(|node| &node.reading, &[READ_TIMEOUT])
    }

    /// As [`Self::reading_client`].
    pub fn writing_client(&self) -> Result<Client> {
        self.client(|node| &node.writing, &[])
    }

    fn client(
        &self,
        kept: fn(&NameNode) -> &OnceLock<Result<Client>>,
        more: &[(&str, &str)],
    ) -> Result<Client> {
        let (active, name) = (self.active.load(Relaxed), &self.name);
        let build = || {
            let mut values = values(&self.settings);
            // The order and the addresses are settled here, and an observer may lag.
            for setting in ["random.order", "resolve-needed", "proxy.provider"] {
                values.remove(&format!("dfs.client.failover.{setting}.{name}"));
            }
            let ids: Vec<_> = self.in_turn(active).map(|id| id.to_string()).collect();
            values.insert(format!("dfs.ha.namenodes.{name}"), ids.join(","));
            for (id, node) in self.name_nodes.iter().enumerate() {
                let setting = format!("dfs.namenode.rpc-address.{name}.{id}");
                values.insert(setting, node.address.clone());
            }
            values.extend(
                more.iter()
                    .map(|&(name, value)| (name.into(), value.into())),
            );
            let mut builder = ClientBuilder::new()
                .with_url(format!("hdfs://{name}/"))
                .with_io_runtime(Handle::current())
                .with_config_dir(NO_FOLDER)
                .with_config(values);
            if let Some(user) = &self.user {
                builder = builder.with_user(user);
            }
            let misconfigured = |e| invalid(format!("{e}; check the URL and HADOOP_CONF_DIR"));
            builder.build().map_err(misconfigured)
        };
        kept(&self.name_nodes[active]).get_or_init(build).clone()
    }

    fn in_turn(&self, first: usize) -> impl Iterator<Item = usize> + use<> {
        (first..self.name_nodes.len()).chain(0..first)
    }

    /// Only for requests that change nothing.
    async fn ask<R: Message + Default>(&self, method: &str, request: impl Message) -> Attempt<R> {
        let request = &request.encode_length_delimited_to_vec();
        let mut turns = self.in_turn(self.active.load(Relaxed));
        let mut asked = FuturesUnordered::new();
        let mut failure = Fault::passing("no NameNode answers");
        loop {
            asked.extend(turns.next().map(|id| async move {
                (
                    id,
                    self.ask_one(&self.name_nodes[id], method, request).await,
                )
            }));
            match timeout(ASK_NEXT_AFTER, asked.next()).await {
                Ok(Some((_, Err(fault)))) if fault.remedy == Remedy::Waiting => failure = fault,
                Ok(Some((id, answer))) => {
                    self.active.store(id, Relaxed);
                    return answer;
                }
                Ok(None) => return Err(failure),
                Err(_) => {}
            }
        }
    }

    async fn ask_one<R: Message + Default>(
        &self,
        node: &NameNode,
        method: &str,
        request: &[u8],
    ) -> Attempt<R> {
        let alone = node.connecting.lock().await;
        let kept = node.connection.lock().clone();
        let connection = match kept.filter(|connection| connection.is_alive()) {
            Some(connection) => connection,
            None => Arc::new(self.connect_to_name_node(&node.address).await?),
        };
        *node.connection.lock() = Some(Arc::clone(&connection));
        drop(alone);
        let mut unanswered = Unanswered(Some(node));
        let answer = call(&connection, method, request).await;
        unanswered.0 = None;
        answer.map_err(fault)
    }

    async fn connect_to_name_node(&self, address: &str) -> Attempt<Connection> {
        let setting = "dfs.namenode.kerberos.principal";
        let pattern = self.settings.get(&format!("{setting}.pattern"));
        let principal = match self.settings.get(setting) {
            Some(principal) => KerberosServerPrincipal::Configured(principal.into()),
            None => KerberosServerPrincipal::Pattern(pattern.unwrap_or("*").into()),
        };
        // A delegation token is filed under any of these.
        let mut services = vec![address.to_owned()];
        let resolved = tokio::net::lookup_host(address).await.into_iter().flatten();
        services.extend(resolved.map(|address| address.to_string()));
        let service = match self.is_name_service {
            true => format!("ha-hdfs:{}", self.name),
            false => address.to_owned(),
        };
        let settings = RpcConnectionSettings {
            protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol",
            token_kind: "HDFS_DELEGATION_TOKEN",
            token_service: &service,
            token_service_aliases: &services,
            token: None,
            auth: None,
            effective_user: self.user.clone(),
            server_principal: Some(principal),
        };
        self.connect(address, settings).await.map_err(fault)
    }

    /// To a NameNode or a DataNode.
    pub async fn connect(
        &self,
        address: &str,
        settings: RpcConnectionSettings<'_>,
    ) -> hdfs_native::Result<Connection> {
        let runtime = Handle::current();
        Ok(Connection::connect(address, settings, None, &self.configuration, &runtime).await?)
    }
}

/// Forgets a connection whose call was given up. Its host may have gone without closing it.
struct Unanswered<'a>(Option<&'a NameNode>);

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some(node) = self.0 {
            *node.connection.lock() = None;
        }
    }
}

pub async fn call<R: Message + Default>(
    connection: &Connection,
    method: &str,
    request: &[u8],
) -> hdfs_native::Result<R> {
    let meter = Meter::current();
    meter.count_request();
    let reply = connection.call(method, request).await;
    let reply = reply.map_err(|error| error.into_error())?;
    meter.note_progress();
    Ok(R::decode_length_delimited(reply)?)
}

fn values(settings: &Settings) -> HashMap<String, String> {
    let mut values = settings.values.clone();
    values.extend(FAILOVER.map(|(name, value)| (name.into(), value.into())));
    values
}

/// The addresses of a name service's NameNodes, if the settings know one of that name.
async fn name_service(name: &str, settings: &Settings) -> Result<Option<Vec<String>>> {
    let Some(ids) = settings.get(&format!("dfs.ha.namenodes.{name}")) else {
        return Ok(None);
    };
    let mut addresses = Vec::new();
    for id in ids.split(',').map(str::trim).filter(|id| !id.is_empty()) {
        let setting = format!("dfs.namenode.rpc-address.{name}.{id}");
        let address = match settings.get(&setting) {
            Some(address) if address.contains(':') => address.to_owned(),
            Some(host) => format!("{host}:{DEFAULT_PORT}"),
            None => return Err(invalid(format!("Hadoop's settings lack {setting}"))),
        };
        // Then one name in DNS stands for several NameNodes.
        if settings.is_on(&format!("dfs.client.failover.resolve-needed.{name}")) {
            let resolved = tokio::net::lookup_host(address).await?;
            addresses.extend(resolved.map(|address| address.to_string()));
        } else {
            addresses.push(address);
        }
    }
    Ok(Some(addresses).filter(|addresses| !addresses.is_empty()))
}

/// A path in a cluster.
#[derive(Clone)]
pub struct Place {
    pub cluster: Arc<Cluster>,
    pub path: String,
}

impl Place {
    pub fn join(&self, rest: &str) -> Self {
        let path = match rest {
            "" => self.path.clone(),
            rest => format!("{}/{rest}", self.path.trim_end_matches('/')),
        };
        let cluster = Arc::clone(&self.cluster);
        Self { cluster, path }
    }

    /// With no blocks.
    pub async fn entry(&self) -> Attempt<Entry> {
        let path = self.path.clone();
        let reply: EntryReply = self
            .cluster
            .ask("getFileInfo", EntryRequest { path })
            .await?;
        Ok(reply.entry.ok_or_else(absent)?)
    }

    /// `None` if it is a folder.
    pub async fn entry_with_blocks(&self) -> Attempt<Option<Entry>> {
        let entry = self.listing("").await?.entries.pop();
        Ok(entry.filter(|entry| entry.raw_name.is_empty()))
    }

    /// One page, with the blocks of each file. A file lists as itself.
    pub async fn listing(&self, after: &str) -> Attempt<Listing> {
        self.page(after, true).await
    }

    /// Without blocks, it costs the NameNode little.
    pub async fn page(&self, after: &str, needs_blocks: bool) -> Attempt<Listing> {
        let request = ListingRequest {
            path: self.path.clone(),
            after: after.into(),
            needs_blocks,
        };
        let reply: ListingReply = self.cluster.ask("getListing", request).await?;
        Ok(reply.listing.ok_or_else(absent)?)
    }

    /// The last block, with the token that a DataNode asks for. A listing gives no tokens.
    pub async fn last_block(&self) -> Attempt<Blocks> {
        let request = BlocksRequest {
            path: self.path.clone(),
            offset: 0,
            length: 1,
        };
        let reply: BlocksReply = self.cluster.ask("getBlockLocations", request).await?;
        Ok(reply.blocks.ok_or_else(absent)?)
    }
}
