//! The times of day at which the job runs, and how cron and systemd spell them.

use jiff::SignedDuration;
use jiff::civil::Time;

use crate::base::error::{Error, ErrorKind, Result};

const HOUR: u32 = 60;
const DAY: u32 = 24 * HOUR;

/// One time, and all that lie a multiple of `every` from it. Both are in minutes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Times {
    /// The first of the day.
    first: u32,
    every: u32,
}

impl Times {
    /// A scheduler counts within an hour or a day, so only a length that fits one of them gives even steps.
    pub fn new(at: Time, every: Option<SignedDuration>) -> Result<Self> {
        let every = every.unwrap_or(SignedDuration::from_mins(DAY.into()));
        let minutes = u32::try_from(every.as_mins()).unwrap_or(0);
        let fits = HOUR.is_multiple_of(minutes) || (minutes.is_multiple_of(HOUR) && DAY.is_multiple_of(minutes));
        if !fits || every != SignedDuration::from_mins(minutes.into()) {
            let message = "the time between two runs has to be minutes that divide an hour, or hours that divide a day";
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let at = u32::from(at.hour().unsigned_abs()) * HOUR + u32::from(at.minute().unsigned_abs());
        Ok(Self { first: at % minutes, every: minutes })
    }

    /// Reads what [`Self::fields`] gave, or one hour and one minute that the user has written in their place.
    pub fn from_fields(hours: &str, minutes: &str) -> Option<Self> {
        let numbers = |field: &str, all: u32| match field {
            "*" => Some((0..all).collect()),
            _ => field
                .split(',')
                .map(|number| number.parse().ok().filter(|number| *number < all))
                .collect::<Option<Vec<u32>>>(),
        };
        let minutes = numbers(minutes, HOUR)?;
        let mut all = Vec::new();
        for hour in numbers(hours, DAY / HOUR)? {
            all.extend(minutes.iter().map(|minute| hour * HOUR + minute));
        }
        let times = Self { first: *all.first()?, every: (DAY / all.len() as u32).max(1) };
        times.minutes().eq(all).then_some(times)
    }

    /// Its hours and its minutes, each as a list.
    pub fn fields(self, digits: usize) -> (String, String) {
        let list = |mut numbers: Vec<u32>, all: u32| {
            numbers.sort_unstable();
            numbers.dedup();
            if numbers.len() == all as usize {
                return "*".to_owned();
            }
            numbers.iter().map(|number| format!("{number:0digits$}")).collect::<Vec<_>>().join(",")
        };
        let hours = list(self.minutes().map(|minute| minute / HOUR).collect(), DAY / HOUR);
        (hours, list(self.minutes().map(|minute| minute % HOUR).collect(), HOUR))
    }

    fn minutes(self) -> impl Iterator<Item = u32> {
        (self.first..DAY).step_by(self.every as usize)
    }

    pub fn each(self) -> impl Iterator<Item = Time> {
        self.minutes().map(|minute| Time::midnight() + SignedDuration::from_mins(minute.into()))
    }

    pub fn once_a_day(self) -> Option<Time> {
        self.each().next().filter(|_| self.every == DAY)
    }

    pub fn every_minutes(self) -> Option<u32> {
        (self.every < DAY).then_some(self.every)
    }
}

/// The schedule as a scheduler has it.
pub(super) struct Installed {
    /// `None` if the user has edited them into something else.
    pub times: Option<Times>,
    pub text: String,
}
