//! Operator contracts, and the judge that gives a case its verdict.
