//! One supervisor per device; oracles and triage.
