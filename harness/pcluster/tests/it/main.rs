//! ParallelCluster's configurations, without a target.

mod filling;
