//! One text in two languages.

/// Formats the Chinese or the English text.
macro_rules! say {
    ($language:expr, $zh:literal, $en:literal) => {
        match $language {
            $crate::Language::Zh => format!($zh),
            $crate::Language::En => format!($en),
        }
    };
}
