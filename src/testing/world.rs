//! A [`World`] is one machine's home in a temporary directory. Each [`World::run`] stands for one
//! process: it reads the config and opens the store afresh.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use jiff::tz::TimeZone;

use super::image::{Image, image};
use super::surroundings::{Seeded, SimulatedClock, SimulatedDisk};
use crate::base::error::Result;
use crate::base::notice::Notice;
use crate::base::remedy::Remedy;
use crate::base::threads::{lock, thread_pool};
use crate::config::{
    Config, Context, KeySource, Places, Registry, Settings, SourceConfig, Sources, StoreSpec, Stores, host_for_writing,
};
use crate::format::store::log::entry_name;
use crate::format::store::{LogEntry, LogFile, LogFileKind, State, StoreFormat};
use crate::format::{HistoryId, Label};
use crate::ops::choose::{Chosen, choose};
use crate::ops::create::{CreateOptions, Saved, save};
use crate::ops::restore::{ExtractOptions, extract};
use crate::os::{CancelToken, System};
use crate::restore::Extracted;
use crate::store::NewStore;
use crate::store::{Secret, Store};

/// A secret of this many hexadecimal digits is taken as a key, and not stretched as a password is.
const KEY_DIGITS: usize = 64;

/// Clones are the same machine.
#[derive(Clone)]
pub(crate) struct World {
    dir: Arc<ScratchDir>,
    pub home: PathBuf,
    /// Names the host, and a store beside the homes.
    pub settings: Settings,
    /// With one thread, which is the default, disk calls come in nearly the same order every time.
    pub threads: usize,
    pub clock: Arc<SimulatedClock>,
    pub disk: Arc<SimulatedDisk>,
    pub interrupt: CancelToken,
    random: Arc<Seeded>,
    /// The notices so far, a line for each.
    told: Arc<Mutex<String>>,
}

/// A temporary directory that is removed even if a test has made parts of it read-only.
struct ScratchDir(tempfile::TempDir);

impl Drop for ScratchDir {
    fn drop(&mut self) {
        // Read-only directories would otherwise outlive the test.
        if fs::remove_dir_all(self.0.path()).is_err() {
            let _ = std::process::Command::new("chmod").args(["-R", "u+rwX"]).arg(self.0.path()).status();
        }
    }
}

/// Makes an empty log begin with a summary under this number, as if it had a long past.
pub(super) fn start_log_at(store: &Store, number: u64) -> Result<()> {
    let summary = Some(State { lost_entries: (1..number).collect(), ..State::default() });
    let entry = LogEntry {
        previous: [0; 32],
        time: Default::default(),
        changes: Vec::new(),
        summary,
        fields: Default::default(),
    };
    let _ =
        store.backend().create(&entry_name(number), &store.log_files().seal_entry(number, &entry, store.format())?)?;
    Ok(())
}

/// A pool with this many threads, which a test keeps for all its runs. New threads, each with its compression
/// contexts, would cost more than most tests do.
fn shared_pool(threads: usize) -> Arc<rayon::ThreadPool> {
    thread_local! {
        static POOLS: RefCell<HashMap<usize, Arc<rayon::ThreadPool>>> = RefCell::default();
    }
    POOLS.with_borrow_mut(|pools| pools.entry(threads).or_insert_with(|| thread_pool(threads).unwrap().into()).clone())
}

/// A key that repeats one hexadecimal digit.
pub(crate) fn key(digit: u8) -> Secret {
    Secret::new(vec![digit; KEY_DIGITS]).unwrap()
}

pub(crate) const FORMATS: [StoreFormat; 2] = [StoreFormat::One, StoreFormat::Two];

pub(crate) fn label(text: &str) -> Label {
    text.parse().unwrap()
}

impl World {
    /// The host `here`, with an empty plain store.
    pub fn new() -> Self {
        Self::of_format(StoreFormat::Two)
    }

    pub fn of_format(format: StoreFormat) -> Self {
        Self::with_store(None, format)
    }

    /// As [`Self::new`], with an encrypted store whose key needs no stretching.
    pub fn encrypted() -> Self {
        Self::encrypted_of_format(StoreFormat::Two)
    }

    pub fn encrypted_of_format(format: StoreFormat) -> Self {
        Self::with_store(Some(key(b'7')), format)
    }

    fn with_store(secret: Option<Secret>, format: StoreFormat) -> Self {
        let dir = Arc::new(ScratchDir(tempfile::tempdir().unwrap()));
        let store = dir.0.path().canonicalize().unwrap().join("store");
        let settings =
            Settings { store: Some(store.into()), key: secret.map(KeySource::Password), ..Settings::default() };
        let world = Self::at(dir, "here", settings, Arc::new(Seeded::new(0)));
        world
            .run(|context| {
                Stores::new(context).init(
                    &StoreSpec::main(context)?,
                    context.settings.key.is_some(),
                    &NewStore { format, ..NewStore::default() },
                )
            })
            .unwrap();
        world
    }

    /// Another machine that uses the same store, with a home, a disk and a clock of its own.
    pub fn neighbour(&self, host: &str) -> Self {
        Self::at(self.dir.clone(), host, self.settings.clone(), self.random.clone())
    }

    /// This machine as another process sees it: its calls are neither counted nor failed with ours.
    pub fn other_process(&self) -> Self {
        Self { disk: Arc::default(), interrupt: CancelToken::new(), ..self.clone() }
    }

    fn at(dir: Arc<ScratchDir>, host: &str, settings: Settings, random: Arc<Seeded>) -> Self {
        let home = dir.0.path().canonicalize().unwrap().join(host);
        fs::create_dir_all(&home).unwrap();
        let settings = Settings { host: Some(label(host)), ..settings };
        Self {
            dir,
            home,
            settings,
            threads: 1,
            clock: Arc::default(),
            disk: Arc::default(),
            interrupt: CancelToken::new(),
            random,
            told: Arc::default(),
        }
    }

    pub fn system(&self) -> System {
        System {
            disk: self.disk.as_disk(),
            clock: self.clock.clone(),
            random: self.random.clone(),
            interrupt: self.interrupt.clone(),
            ..System::real()
        }
    }

    fn context(&self) -> Result<Context> {
        let places = Places::new(self.home.clone(), |_| None);
        let system = self.system();
        let told = self.told.clone();
        let listener = move |notice: &Notice| {
            let label = if notice.is_warning { "warning: " } else { "" };
            lock(&told).push_str(&format!("{label}{notice}\n"));
        };
        Ok(Context {
            subject: Default::default(),
            config: Config::load(&system.disk, &places.config_file())?,
            places,
            settings: self.settings.clone(),
            variables: Arc::default(),
            system,
            zone: TimeZone::UTC.into(),
            prompt: None,
            known_secrets: None,
            listener: Arc::new(listener),
            wording: Remedy::to_string,
        })
    }

    /// Does one process's work.
    pub fn run<T: Send>(&self, work: impl FnOnce(&Context) -> Result<T> + Send) -> Result<T> {
        let context = self.context()?;
        shared_pool(self.threads).install(|| work(&context))
    }

    pub fn store(&self) -> Result<Store> {
        self.run(|context| Stores::new(context).main())
    }

    pub fn store_path(&self) -> PathBuf {
        self.settings.store.clone().unwrap().into()
    }

    /// The names of the files in a folder of the store, or with `""` in all of it, sorted.
    pub fn store_files(&self, folder: &str) -> Vec<String> {
        let store = self.store_path();
        let mut names = Vec::new();
        for file in walkdir::WalkDir::new(store.join(folder)).into_iter().flatten() {
            if file.file_type().is_file() {
                names.push(file.path().strip_prefix(&store).unwrap().display().to_string());
            }
        }
        names.sort();
        names
    }

    /// The numbers of the log's entries of which either copy exists.
    pub fn entries(&self) -> Vec<u64> {
        let files = self.store_files("log").into_iter().filter_map(|name| LogFile::parse(&name));
        let mut numbers: Vec<u64> =
            files.filter(|file| file.kind == LogFileKind::Entry).map(|file| file.number).collect();
        numbers.dedup();
        numbers
    }

    /// Deletes every copy of a log entry.
    pub fn lose_entry(&self, number: u64) {
        fs::remove_file(self.store_path().join(entry_name(number))).unwrap();
        let _ = fs::remove_file(self.store_path().join(LogFile::entry(number).copy().path()));
    }

    /// The notes and warnings since the last call, a line for each.
    pub fn told(&self) -> String {
        std::mem::take(&mut *lock(&self.told))
    }

    /// A path in the home.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.home.join(path)
    }

    /// Writes a file in the home, making its parents.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn image(&self, path: impl AsRef<Path>) -> Image {
        image(self.path(path))
    }

    /// This host's history of a source.
    pub fn history_id(&self, name: &str) -> HistoryId {
        HistoryId { name: label(name), host: self.settings.host.clone().unwrap() }
    }

    /// Snapshots a source. If the config lacks it, it is added with the home's directory of that name as its root.
    pub fn create(&self, name: &str) -> Result<Saved> {
        self.create_with(name, &CreateOptions::default())
    }

    pub fn create_with(&self, name: &str, options: &CreateOptions) -> Result<Saved> {
        self.run(|context| {
            let name = label(name);
            let source = if Sources::new(context).contains(&name) {
                Sources::new(context).get(&name)?
            } else {
                let config = SourceConfig { root: Some(self.path(name.as_str())), ..SourceConfig::default() };
                Registry::new(context).add(&name, &config.into())?
            };
            let store = Stores::for_one_create(context).main()?;
            let saved = save(context, &store, &source, &HistoryId { name, host: host_for_writing(context)? }, options)?;
            store.save_digest();
            Ok(saved)
        })
    }

    /// The versions of this host's history of a source, such as `v1`, in commit order.
    pub fn versions(&self, name: &str) -> Vec<String> {
        let state = self.store().unwrap().state();
        state.snapshots(&self.history_id(name)).iter().map(|listing| listing.version.to_string()).collect()
    }

    pub fn choose(&self, source: &str, selector: &str) -> Result<Chosen> {
        self.run(|context| choose(context, &Stores::new(context).main()?, &source.parse()?, &selector.parse()?))
    }

    /// `restore --to` a path in the home.
    pub fn extract(&self, source: &str, selector: &str, to: &str) -> Result<Extracted> {
        let chosen = self.choose(source, selector)?;
        self.run(|context| extract(context, &chosen, &self.path(to), &ExtractOptions::default()))
    }

    /// What a snapshot restores as. It leaves nothing behind.
    pub fn restored(&self, source: &str, selector: &str) -> Result<Image> {
        let scratch = ScratchDir(tempfile::tempdir_in(self.dir.0.path()).unwrap());
        let to = scratch.0.path().join("restored");
        self.extract(source, selector, to.to_str().unwrap())?;
        Ok(image(to))
    }
}
