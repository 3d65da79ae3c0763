//! How fast one route's events may be pushed to one session.

use crate::config::Pace;
use std::time::{Duration, Instant};

const LONGEST_BETWEEN_SUMMARIES: Duration = Duration::from_secs(60);

pub struct Bucket {
    pace: Pace,
    tokens: f64,
    filled_at: Instant,
    summed_up_at: Option<Instant>,
}

impl Bucket {
    pub fn new(pace: Pace) -> Self {
        let tokens = if let Pace::Every(burst, _) = pace { burst.into() } else { f64::INFINITY };
        Self { pace, tokens, filled_at: Instant::now(), summed_up_at: None }
    }

    pub fn refill(&mut self) {
        if let Pace::Every(burst, period) = self.pace {
            let passed = std::mem::replace(&mut self.filled_at, Instant::now()).elapsed();
            self.tokens = (self.tokens + f64::from(burst) * passed.div_duration_f64(period)).min(burst.into());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.tokens < 1.0
    }

    pub fn spend(&mut self) {
        self.tokens -= 1.0;
    }

    /// One summary a period, so that a flood does not become a flood of summaries.
    pub fn may_sum_up(&self) -> bool {
        let Pace::Every(_, period) = self.pace else { return false };
        self.summed_up_at.is_none_or(|at| at.elapsed() >= period.min(LONGEST_BETWEEN_SUMMARIES))
    }

    pub fn summed_up(&mut self) {
        self.summed_up_at = Some(Instant::now());
    }
}
