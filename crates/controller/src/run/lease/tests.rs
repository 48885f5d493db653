use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{task::JoinHandle, time::sleep};
use workgen_hub::client::scripted::{Asked, Reply, Scripted};

use super::*;

const TIMES: LeaseTimes = LeaseTimes {
    duration: Duration::from_secs(15),
    renew_deadline: Duration::from_secs(10),
    retry_period: Duration::from_secs(2),
};

/// The Lease, with the server's check of resourceVersions.
#[derive(Clone, Default)]
struct Stored(Arc<Mutex<Option<Value>>>);

impl Stored {
    fn answer(&self, asked: &Asked) -> Reply {
        let mut stored = self.0.lock();
        let version = |lease: &Value| {
            lease["metadata"]["resourceVersion"]
                .as_str()
                .map(|text| text.parse::<u64>().unwrap())
        };
        let current = stored.as_ref().and_then(version);
        match asked.method.as_str() {
            "GET" => stored.clone().map_or(Reply::Refusal(404), Reply::Json),
            "PUT" if stored.is_none() => Reply::Refusal(404),
            _ if version(&asked.body) != current => Reply::Refusal(409),
            _ => {
                let lease = stored.insert(asked.body.clone());
                let next = current.unwrap_or(0) + 1;
                lease["metadata"]["resourceVersion"] = next.to_string().into();
                // The wall clock hardly moves here, and each renewal must differ from the last.
                lease["spec"]["preferredHolder"] = next.to_string().into();
                Reply::Json(lease.clone())
            }
        }
    }
}

struct Candidate {
    term: watch::Receiver<Option<WriteDeadline>>,
    is_cut_off: Arc<AtomicBool>,
    fails: Arc<AtomicBool>,
    release: CancellationToken,
    campaign: JoinHandle<()>,
}

impl Candidate {
    async fn start(name: &str, stored: &Stored) -> Self {
        let (is_cut_off, fails) = (Arc::<AtomicBool>::default(), Arc::<AtomicBool>::default());
        let (stored, cut) = (stored.clone(), is_cut_off.clone());
        let hub = Scripted::new(move |asked| {
            if cut.load(Relaxed) {
                Reply::Silence
            } else {
                stored.answer(asked)
            }
        });
        let ((terms, term), release) = (watch::channel(None), CancellationToken::new());
        let publication = Publication {
            settings: Default::default(),
            observations: watch::channel(Default::default()).1,
        };
        let elector = Elector::new(
            hub.api,
            "default",
            name.into(),
            TIMES,
            publication,
            fails.clone(),
        );
        let campaign = tokio::spawn(elector.campaign(terms, release.clone()));
        sleep(Duration::from_millis(100)).await;
        Self {
            term,
            is_cut_off,
            fails,
            release,
            campaign,
        }
    }

    fn may_write(&self) -> bool {
        self.term
            .borrow()
            .as_ref()
            .is_some_and(|deadline| Instant::now() < deadline.until())
    }
}

async fn pair() -> (Candidate, Candidate, Stored) {
    let stored = Stored::default();
    let (leader, standby) = (
        Candidate::start("leader", &stored).await,
        Candidate::start("standby", &stored).await,
    );
    sleep(Duration::from_secs(60)).await;
    assert_eq!((leader.may_write(), standby.may_write()), (true, false));
    (leader, standby, stored)
}

/// The seconds until something holds. At no moment may both write.
async fn seconds_until(both: [&Candidate; 2], holds: impl Fn() -> bool) -> u64 {
    let started = Instant::now();
    while !holds() {
        sleep(Duration::from_millis(50)).await;
        assert!(
            !both.iter().all(|candidate| candidate.may_write()),
            "two leaders"
        );
        assert!(started.elapsed().as_secs() < 600, "it never came about");
    }
    started.elapsed().as_secs()
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_cut_off_stops_before_the_standby_starts() {
    let (leader, standby, _) = pair().await;
    leader.is_cut_off.store(true, Relaxed);
    let stopped = seconds_until([&leader, &standby], || !leader.may_write()).await;
    let started = stopped + seconds_until([&leader, &standby], || standby.may_write()).await;
    assert!(
        (8..=10).contains(&stopped) && (13..=17).contains(&started),
        "{stopped} {started}"
    );
    assert_eq!(
        (leader.fails.load(Relaxed), standby.fails.load(Relaxed)),
        (true, false)
    );

    leader.is_cut_off.store(false, Relaxed);
    seconds_until([&leader, &standby], || !leader.fails.load(Relaxed)).await;
    assert!(!leader.may_write());
}

#[tokio::test(start_paused = true)]
async fn one_lost_renewal_does_not_end_a_term() {
    let (mut leader, _standby, _) = pair().await;
    leader.term.mark_unchanged();
    leader.is_cut_off.store(true, Relaxed);
    sleep(TIMES.retry_period).await;
    leader.is_cut_off.store(false, Relaxed);
    sleep(Duration::from_secs(60)).await;
    assert!(leader.may_write() && !leader.term.has_changed().unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_released_lease_is_taken_at_the_next_try() {
    let (leader, standby, stored) = pair().await;
    leader.release.cancel();
    assert!(seconds_until([&leader, &standby], || standby.may_write()).await <= 2);
    assert!(leader.campaign.is_finished());
    assert_eq!(
        stored.0.lock().as_ref().unwrap()["spec"]["leaseTransitions"],
        1
    );
}

#[tokio::test(start_paused = true)]
async fn a_deleted_lease_makes_no_second_leader() {
    let (leader, standby, stored) = pair().await;
    let (deleted, _) = (Instant::now(), stored.0.lock().take());
    seconds_until([&leader, &standby], || deleted.elapsed().as_secs() > 60).await;
    assert!(leader.may_write());
}

#[tokio::test(start_paused = true)]
async fn anothers_lease_runs_out_by_our_own_clock() {
    for renewed in ["2001-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"] {
        let spec =
            json!({"holderIdentity": "other", "leaseDurationSeconds": 100, "renewTime": renewed});
        let stored = Stored(Arc::new(
            Some(json!({"metadata": {"resourceVersion": "1"}, "spec": spec})).into(),
        ));
        let candidate = Candidate::start("ours", &stored).await;
        sleep(Duration::from_secs(99)).await;
        assert!(!candidate.may_write());
        sleep(Duration::from_secs(3)).await;
        assert!(candidate.may_write());
    }
}
