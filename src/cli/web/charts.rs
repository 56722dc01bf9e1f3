//! Charts of size and growth over time.

use std::collections::HashMap;

use maud::{Markup, html};
use snapkeep::jiff::Timestamp;
use snapkeep::report::SnapshotInfo;
use snapkeep::text::size;

use super::visit::Visit;

/// Time is cut into whole minutes, hours or days: the shortest of these that makes at most `MAX_PERIODS`.
const PERIOD_SECONDS: [i64; 9] = [60, 600, 3600, 6 * 3600, DAY, 3 * DAY, 7 * DAY, 30 * DAY, 365 * DAY];
const DAY: i64 = 24 * 3600;
const MAX_PERIODS: i64 = 60;

/// With fewer, each bar would be a slab.
const MIN_PERIODS: i64 = 12;

/// A value for each period, of which the last ends with the newest event.
pub(super) struct Series {
    end: Timestamp,
    period: i64,
    values: Vec<u64>,
}

impl Series {
    fn empty(times: impl Iterator<Item = Timestamp> + Clone) -> Self {
        let end = times.clone().max().unwrap_or_else(Timestamp::now);
        let span = end.as_second() - times.min().unwrap_or(end).as_second();
        let period =
            PERIOD_SECONDS.into_iter().find(|period| span / period < MAX_PERIODS).unwrap_or(span / MAX_PERIODS + 1);
        Self { end, period, values: vec![0; ((span + period / 2) / period + 1).max(MIN_PERIODS) as usize] }
    }

    /// A nightly job never starts on the same second, so a time belongs to the nearest period.
    fn place_of(&self, time: Timestamp) -> usize {
        let back = (self.end.as_second() - time.as_second() + self.period / 2) / self.period;
        self.values.len() - 1 - back as usize
    }

    fn time_of(&self, place: usize) -> Timestamp {
        let back = (self.values.len() - 1 - place) as i64;
        Timestamp::from_second(self.end.as_second() - back * self.period).unwrap_or(Timestamp::MIN)
    }

    /// The sum of the events in each period.
    pub fn sums(events: &[(Timestamp, u64)]) -> Self {
        let mut series = Self::empty(events.iter().map(|(time, _)| *time));
        for (time, bytes) in events {
            let place = series.place_of(*time);
            series.values[place] = series.values[place].saturating_add(*bytes);
        }
        series
    }

    /// The size of the newest snapshot of each history at the end of each period, added up.
    pub fn sizes(snapshots: &[&SnapshotInfo]) -> Self {
        let mut series = Self::empty(snapshots.iter().map(|snapshot| snapshot.created));
        let mut by_time = snapshots.to_vec();
        by_time.sort_by_key(|snapshot| snapshot.created);
        let mut newest = HashMap::new();
        for snapshot in by_time {
            newest.insert((&snapshot.source, &snapshot.host), snapshot.bytes);
            let place = series.place_of(snapshot.created);
            series.values[place..].fill(newest.values().fold(0, |sum, bytes| bytes.saturating_add(sum)));
        }
        series
    }

    fn most(&self) -> u64 {
        self.values.iter().copied().max().unwrap_or(0).max(1)
    }

    /// In a picture that is 100 high.
    fn top_of(&self, value: u64) -> f64 {
        100.0 - 100.0 * value as f64 / self.most() as f64
    }

    fn view_box(&self) -> String {
        format!("0 -2 {} 102", self.values.len())
    }

    /// Only its outline, with no axes.
    pub fn sparkline(&self) -> Markup {
        html! { svg.spark viewBox=(self.view_box()) preserveAspectRatio="none" aria-hidden="true" { (self.area()) } }
    }

    fn area(&self) -> Markup {
        let mut points = String::new();
        for (place, value) in self.values.iter().enumerate() {
            points += &format!("{place},{top:.1} {},{top:.1} ", place + 1, top = self.top_of(*value));
        }
        html! {
            polygon.area points={ "0,100 " (points) (self.values.len()) ",100" } {}
            polyline.outline points=(points) {}
        }
    }

    fn bars(&self) -> Markup {
        html! {
            @for (place, value) in self.values.iter().enumerate().filter(|(_, value)| **value > 0) {
                @let top = self.top_of(*value).min(98.5);
                rect.bar x={ (place) ".12" } width="0.76" y=(format!("{top:.1}")) height=(format!("{:.1}", 100.0 - top))
                    {}
            }
        }
    }

    pub fn area_chart(&self, visit: &Visit, caption: &str) -> Markup {
        self.chart(visit, caption, self.area())
    }

    pub fn bar_chart(&self, visit: &Visit, caption: &str) -> Markup {
        self.chart(visit, caption, self.bars())
    }

    fn chart(&self, visit: &Visit, caption: &str, drawing: Markup) -> Markup {
        let label =
            |place| if self.period < DAY { visit.time(self.time_of(place)) } else { visit.day(self.time_of(place)) };
        let last = self.values.len() - 1;
        let description = format!("{caption}, from {} to {}: at most {}", label(0), label(last), size(self.most()));
        html! {
            figure.chart {
                figcaption { (caption) }
                div.scale aria-hidden="true" {
                    span { (size(self.most())) } span { (size(self.most() / 2)) } span { "0" }
                }
                svg viewBox=(self.view_box()) preserveAspectRatio="none" role="img" aria-label=(description) {
                    @for height in [0, 50, 100] { line.grid x1="0" x2=(last + 1) y1=(height) y2=(height) {} }
                    (drawing)
                    @for (place, value) in self.values.iter().enumerate() {
                        rect.period x=(place) width="1" y="0" height="100" {
                            title { (label(place)) ": " (size(*value)) }
                        }
                    }
                }
                div.span aria-hidden="true" { span { (label(0)) } span { (label(last)) } }
            }
        }
    }
}
