//! A network namespace for a server that insists on one port of every interface. Its only interface is loopback.

use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    process::Command,
    sync::mpsc,
};

use anyhow::{Context, Result, ensure};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::runtime;

type Job = Box<dyn FnOnce() + Send>;

/// One thread lives in the namespace. The sockets and processes that it makes stay there, whoever uses them.
#[derive(Clone)]
struct Resident(mpsc::Sender<Job>);

impl Resident {
    fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, result) = mpsc::channel();
        self.0
            .send(Box::new(move || drop(reply.send(job()))))
            .ok()
            .context("the namespace's thread has ended")?;
        result.recv()?
    }
}

pub struct PodNetwork {
    resident: Resident,
    stop: CancellationToken,
    _stop_on_drop: DropGuard,
}

impl PodNetwork {
    pub fn new() -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        std::thread::spawn(|| queue.into_iter().for_each(|job| job()));
        let resident = Resident(jobs);
        resident.run(enter_new_namespace).context(
            "can't make a network namespace. That takes Linux, the program ip, and root or `unshare --map-root-user`",
        )?;
        let stop = CancellationToken::new();
        Ok(Self {
            resident,
            _stop_on_drop: stop.clone().drop_guard(),
            stop,
        })
    }

    pub fn inside<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.resident.run(job)
    }

    /// Makes a loopback address of ours reachable from inside.
    pub fn let_out(&self, address: SocketAddr) -> Result<()> {
        let listener = self.inside(move || Ok(TcpListener::bind(address)?))?;
        self.forward(listener, move || Ok(TcpStream::connect(address)?))
    }

    /// Makes a port inside reachable at a loopback address of ours.
    pub fn let_in(&self, address: SocketAddr) -> Result<()> {
        let resident = self.resident.clone();
        let connect = move || {
            resident.run(move || Ok(TcpStream::connect((Ipv4Addr::LOCALHOST, address.port()))?))
        };
        self.forward(TcpListener::bind(address)?, connect)
    }

    /// `connect` may block, since a connection on loopback is made or refused at once.
    fn forward(
        &self,
        listener: TcpListener,
        connect: impl Fn() -> Result<TcpStream> + Send + 'static,
    ) -> Result<()> {
        let _runtime = runtime().enter();
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        runtime().spawn(self.stop.clone().run_until_cancelled_owned(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, connect()));
            }
        }));
        Ok(())
    }
}

async fn relay(mut client: tokio::net::TcpStream, server: Result<TcpStream>) -> Result<()> {
    let server = server?;
    server.set_nonblocking(true)?;
    server.set_nodelay(true)?;
    client.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut client, &mut tokio::net::TcpStream::from_std(server)?)
        .await?;
    Ok(())
}

fn enter_new_namespace() -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "this is not Linux");
    #[cfg(target_os = "linux")]
    nix::sched::unshare(nix::sched::CloneFlags::CLONE_NEWNET)?;
    ensure!(
        Command::new("ip")
            .args(["link", "set", "lo", "up"])
            .status()?
            .success(),
        "can't bring loopback up"
    );
    Ok(())
}
