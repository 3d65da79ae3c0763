//! Wall-clock time as the store keeps it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Milliseconds since the Unix epoch.
pub type Millis = i64;

pub fn now() -> Millis {
    millis(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
}

/// Capped far below overflow, so that times and spans can be added freely.
pub fn millis(span: Duration) -> Millis {
    span.as_millis().min(1 << 47) as Millis
}

/// Zero once `time` has passed.
pub fn until(time: Millis) -> Duration {
    Duration::from_millis((time - now()).max(0).unsigned_abs())
}

pub fn rfc3339(time: Millis) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(time.max(0).unsigned_abs())).to_string()
}

/// How long ago `time` was, in its largest unit.
pub fn age(time: Millis) -> String {
    match (now() - time).max(0) / 1000 {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
