//! Vendor pages, packages and case files into contracts and cases.
