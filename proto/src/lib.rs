//! The gRPC service, its messages and their conversions.
