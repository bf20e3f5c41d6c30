//! A real coordinator on loopback and on disk, with agents that follow a script.

mod campaigns;
mod fairness;
mod leases;
mod regression;
mod rig;
mod scheduling;
mod security;
mod storage;
