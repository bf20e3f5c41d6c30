//! The ranks and dtypes that text gives to a tensor in passing, though the text as a whole is not understood.

use super::fact::Terms;
use super::phrase;
use super::understanding::Unread;
use super::wording::params_in;
use crate::pattern;

pub struct Mention {
    pub param: usize,
    pub line: u32,
    pub ranks: Vec<usize>,
    /// "It is a 2-D tensor" describes the tensor, where a shape may be one case among many.
    pub is_description: bool,
    /// A shape that is only advised shows that others will do.
    pub is_advice: bool,
}

impl Unread {
    /// The results to which a note gives, in some calls, a dtype that their rows do not.
    pub fn retyped(&self, terms: Terms<'_>) -> Vec<usize> {
        let stated = phrase!("(<PS>)类型可为<D>|时,(<PS>)类型与<P>或<P>一致|输出类型由(<P>)指定");
        let found = stated.captures(&self.text).filter(|_| self.owner.is_none());
        let named = found.iter().flat_map(|found| found.iter().skip(1).flatten());
        let params = named.flat_map(|who| params_in(who.as_str()));
        params.filter(|&param| terms.is_output(param)).collect()
    }

    pub fn mentions(&self, terms: Terms<'_>) -> Vec<Mention> {
        let stated = phrase!(
            r"(?:(?<who><PS>)|^若?|[,:;则时]|场景下?|模式下?)(?:(?:输入)?shape(?:为|可?支持|传入|格式)+:?(?<shapes>(?:[\[(](?:[^()\[\]]|\([^()]*\))*[\])][、或/,]?)+)|(?:shape|维度)?(?:仅?支持|为|传)(?<ranks>(?:[1-9][-~])?[0-9]维(?:或[0-9]维)*)(?<noun>tensor)?(?<case>时)?)"
        );
        let (mut mentions, subject) = (Vec::new(), self.owner.or(self.topic));
        let mut add = |params: Vec<usize>, ranks: Vec<usize>, is_description| {
            let tensors = params.into_iter().filter(|&param| terms.is_tensor(param));
            mentions.extend(tensors.map(|param| Mention {
                param,
                line: self.line,
                ranks: ranks.clone(),
                is_description,
                is_advice: self.text.contains("建议"),
            }));
        };
        for found in stated.captures_iter(&self.text) {
            let before = params_in(&self.text[..found.get_match().start()]);
            let is_own = before.iter().all(|&one| Some(one) == subject || !terms.is_tensor(one));
            let owner = subject.filter(|_| is_own).into_iter().collect();
            let params = found.name("who").map_or(owner, |who| params_in(who.as_str()));
            let ranks = match found.name("shapes") {
                Some(shapes) => {
                    terms.shapes(shapes.as_str()).iter().flatten().map(Vec::len).collect()
                }
                None => figures(&found["ranks"]),
            };
            let is_one_case = found.name("case").is_some() || self.text.contains("否则");
            add(params, ranks, found.name("noun").is_some() && !is_one_case);
        }
        let blocked = phrase!(
            r"(<P>)[^。\x{E000}-\x{E0FF}]*FRACTAL_NZ(?:格式\(|时,|格式下,shape)仅?支持([0-9])维"
        );
        if let Some(found) = blocked.captures(&self.text) {
            add(params_in(&found[1]), figures(&found[2]), false);
        }
        // A layout has a letter for each axis.
        if let Some(found) = phrase!("(?:(<PS>)shape.*)?((?i:layout)为.*轴.*)").captures(&self.text)
        {
            let words = pattern!("[A-Z]+").find_iter(&found[2]).map(|word| word.as_str());
            let named = found.get(1).map(|who| params_in(who.as_str()));
            add(
                named.unwrap_or(subject.into_iter().collect()),
                words.filter(|word| is_layout(word)).map(str::len).collect(),
                false,
            );
        }
        mentions.retain(|mention| !mention.ranks.is_empty());
        mentions
    }
}

pub fn is_layout(word: &str) -> bool {
    pattern!("^(BSH|SBH|BSND|BNSD|SBND|TND|NTD|NSD)$").is_match(word)
}

fn figures(text: &str) -> Vec<usize> {
    let figures = text.chars().filter_map(|letter| letter.to_digit(10));
    match figures.map(|rank| rank as usize).collect::<Vec<_>>()[..] {
        [first, last] if text.contains(['-', '~']) => (first..=last).collect(),
        ref listed => listed.to_vec(),
    }
}
