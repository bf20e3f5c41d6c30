//! The vendor's product names, and which of them a page supports.

use std::collections::BTreeMap;

use npufuzz_model::Soc;

use super::outline::Outline;
use crate::pattern;

/// One product name or several, in any of the spellings of the pages.
const NAMES: &str = r"(?:(?:Atlas|Ascend|昇腾|A200I)[ 0-9A-Za-z_/]*(?:(?:训练|推理|加速卡|系列|产品|异构组件|处理器)\s*)*[、/,，和与及 ]*)+";

pub fn support(outline: &Outline) -> BTreeMap<Soc, bool> {
    let bullets = outline.lines.iter().map(|line| line.text.clone());
    let rows = outline.tables.iter().flat_map(|table| &table.rows);
    let rows =
        rows.filter_map(|row| Some(format!("{}：{}", row.first()?.text(), row.get(1)?.text())));
    let mut support = BTreeMap::new();
    for text in bullets.chain(rows) {
        let Some((socs, rest)) = leading(&text) else { continue };
        let is_supported = match rest.trim_end_matches('。') {
            "支持" | "√" | "✓" => true,
            "不支持" | "×" | "x" | "X" => false,
            _ => continue,
        };
        // The first row of a family is its training product.
        for soc in socs {
            support.entry(soc).or_insert(is_supported);
        }
    }
    support
}

/// The SoCs that a text starts by naming, and the rest of it. Older products give no SoC.
pub fn leading(text: &str) -> Option<(Vec<Soc>, &str)> {
    let found = pattern!(&format!(r"^(?:对于|针对|在)?[ `]*({NAMES})(?:[:：]\s*|$|[ `]*上[，,]?)"))
        .captures(text)?;
    let families = [
        (Soc::Ascend910B, pattern!(r"Atlas\s*(800I\s*)?A2")),
        (Soc::Ascend910_93, pattern!(r"Atlas\s*A3")),
        (Soc::Ascend950, pattern!(r"950|910_95")),
        (Soc::Ascend310P, pattern!(r"Atlas\s*推理系列")),
    ];
    let named = families.into_iter().filter(|(_, name)| name.is_match(&found[1]));
    Some((named.map(|(soc, _)| soc).collect(), &text[found[0].len()..]))
}
