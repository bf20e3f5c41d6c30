//! From a sentence to rules: its conditions, its clauses, and whom they speak of.

use npufuzz_model::{CType, Dtype};

use super::fact::{Claim, Fact, Measure, Terms};
use super::phrase;
use super::phrases::{self, Context};
use super::quantities::{MEASURES, split_outside_brackets};
use super::sizes::is_letter;
use super::wording::{param_of, param_symbol, params_in};
use crate::pattern;

/// What must hold, whenever all conditions do.
#[derive(Debug, Clone, PartialEq)]
pub struct Demand {
    pub when: Vec<Claim>,
    pub claim: Claim,
}

#[derive(Default)]
pub struct Reading {
    pub demands: Vec<Demand>,
    /// The clauses that were not understood.
    pub unread: Vec<String>,
    /// The dtypes that the conditions of those name.
    pub dtypes_around: Vec<Dtype>,
}

pub struct Reader<'a> {
    pub terms: Terms<'a>,
    pub context: Context,
}

/// Whether what follows this text may hold in some cases only.
pub fn is_conditional(text: &str) -> bool {
    phrase!("^<D>+类型$|(^|,)<D>+类型,|当|若|如果|假设|时|场景|情况|模式下|格式下|否则|其他|其它|其余|(^|[^整])除([^以]|$)|对于|针对|示例|例如|举例|建议|推荐|默认|^(true|false)|[态非伪全A-Z]量化|^在.*模式|量化($|[,:(下中])|(?i:per[-_]?[ctgb])").is_match(text)
}

impl Reader<'_> {
    /// A sentence that says what a call must be like. `subject` is whom it speaks of by default.
    pub fn requirement(&mut self, sentence: &str, subject: &str) -> Reading {
        let whole = || Reading { unread: vec![sentence.to_owned()], ..Reading::default() };
        let Some((when, body)) = self.conditions(sentence, subject) else { return whole() };
        let branches = pattern!("^(.+?),(?:否则|其他情况下?),?(.+)$").captures(body);
        if let Some((branches, contrary)) = branches.zip(self.contrary(&when)) {
            let mut reading = self.branch(&branches[1], &when, subject);
            let is_of_shape = branches[1].contains("shape") && branches[2].starts_with('为');
            let other = [if is_of_shape { "shape" } else { "" }, &branches[2]].concat();
            let other = self.branch(&other, &[contrary], subject);
            reading.demands.extend(other.demands);
            reading.unread.extend(other.unread.iter().map(|text| format!("否则{text}")));
            return reading;
        }
        if pattern!(",(但|除非|否则|或|也可|也支持|可为)").is_match(body) {
            return whole();
        }
        self.branch(body, &when, subject)
    }

    /// That not all of the conditions hold.
    fn contrary(&self, when: &[Claim]) -> Option<Claim> {
        if let [only] = when {
            return Some(only.clone().denied());
        }
        let tests: Vec<_> = when.iter().map(|one| self.terms.test(one)).collect::<Option<_>>()?;
        (!tests.is_empty()).then(|| Claim { fact: Fact::Test(tests.join(" && ")), holds: false })
    }

    /// Clauses that share their conditions.
    fn branch(&mut self, body: &str, when: &[Claim], subject: &str) -> Reading {
        let (mut reading, mut head) = (Reading::default(), Head::new(subject));
        for condition in when {
            if let Fact::Dtypes(_, dtypes) = &condition.fact {
                reading.dtypes_around.extend(dtypes);
            }
        }
        let clauses = clauses(body, &[',', '且']);
        for (position, clause) in clauses.iter().enumerate() {
            let claims = self.clause(clause, &mut head);
            // "Except on that axis, …" limits the clause before it as well.
            if claims.is_none() && pattern!("^(其余|其他|其它|除)").is_match(clause) {
                reading
                    .demands
                    .retain(|demand| !matches!(demand.claim.fact, Fact::Same(Measure::Shape, ..)));
            }
            // A list of choices that goes on in other words is not whole.
            if claims.is_none() && pattern!(r#"^(支持|值?为)?-?[0-9"]"#).is_match(clause) {
                let explained = pattern!("^(?:值?为)?([0-9]+)(?:表示|代表)").captures(clause);
                reading.demands.retain(|demand| match &demand.claim.fact {
                    Fact::OneOf(Measure::Value, _, listed) => {
                        explained.as_ref().is_some_and(|one| listed.contains(&one[1].to_owned()))
                    }
                    _ => true,
                });
            }
            if claims.is_none() && (is_conditional(clause) || clause.starts_with('不')) {
                reading.unread.push(clauses[position..].join(","));
                break;
            }
            reading.unread.extend(claims.is_none().then(|| clause.clone()));
            for claim in claims.iter().flatten().filter(|_| when.is_empty()) {
                self.context.sizes.learn(claim, self.terms);
            }
            let demands =
                claims.into_iter().flatten().map(|claim| Demand { when: when.to_vec(), claim });
            reading.demands.extend(demands);
        }
        reading
    }

    /// A sentence that says when a call is refused.
    pub fn refusal(&mut self, sentence: &str) -> Reading {
        let sentence = self.name_subjects(sentence.trim_end_matches('时'));
        let sentence = phrase!("^([0-9])维(<P>)(?:不支持)?为空tensor")
            .replace(&sentence, "当${2}维度为${1}时,${2}为空tensor")
            .into_owned();
        let whole = || Reading { unread: vec![sentence.clone()], ..Reading::default() };
        let Some((when, body)) = self.conditions(&sentence, "") else { return whole() };
        let body = pattern!("^(当|如果|若)").replace(body, "");
        let body =
            phrase!("(一致|范围内|为空指针|[0-9]维?|<D>)或(<P>|类型|shape|维度|格式|[<>]|不)")
                .replace_all(&body, "$1,或$2");
        // "Neither equal nor broadcastable" is one fault.
        if pattern!("不一致,或不能做?broadcast").is_match(&body) {
            return whole();
        }
        let body = body.replace("上,其余维度", "上其余维度");
        // One comma after a setting, or before "and", joins a case to its fault.
        let body = phrase!("^(?:([^,或]+),且|(<P>为(?:true|false|空tensor)),)([^,]+)$")
            .replace(&body, "$1${2}且$3");
        let alternatives = clauses(&body, &[',']);
        // A bare comma means "or" only between faults; otherwise it may join a case to its fault.
        let is_fault = |clause: &String| pattern!("不|[<>≤≥]|空指针$|超出").is_match(clause);
        let is_listed = alternatives.iter().skip(1).all(|clause| clause.starts_with('或'));
        let is_joined = |clause: &String| clause.starts_with('且') || is_conditional(clause);
        let is_list = is_listed || alternatives.iter().all(is_fault);
        if alternatives.len() > 1 && (!is_list || alternatives.iter().any(is_joined)) {
            return whole();
        }
        let (mut reading, mut head) = (Reading::default(), Head::new(""));
        for alternative in alternatives {
            match self.fault(alternative.trim_start_matches('或'), &when, &mut head) {
                Some(demands) => reading.demands.extend(demands),
                None => reading.unread.push(alternative),
            }
        }
        reading
    }

    /// Of clauses that are all true of a refused call, the last must be false where the others hold.
    fn fault(&mut self, text: &str, when: &[Claim], head: &mut Head) -> Option<Vec<Demand>> {
        if let Some(claims) =
            phrases::read(text, self.terms, &self.context).filter(|_| text.contains('且'))
        {
            return Some(
                claims
                    .into_iter()
                    .map(|claim| Demand { when: when.to_vec(), claim: claim.denied() })
                    .collect(),
            );
        }
        let parts = clauses(text, &['且']);
        let (last, earlier) = parts.split_last()?;
        let mut when = when.to_vec();
        for part in earlier {
            when.extend(self.clause(part, head)?);
        }
        let claims = self.clause(last, head)?.into_iter();
        Some(claims.map(|claim| Demand { when: when.clone(), claim: claim.denied() }).collect())
    }

    /// Splits off a leading "when …,". Nothing, if there is one that is not understood.
    fn conditions<'t>(
        &mut self,
        sentence: &'t str,
        subject: &str,
    ) -> Option<(Vec<Claim>, &'t str)> {
        let opening = pattern!(
            r"^(?:[当若在]|如果)?([^时]+?)(?:时|情况下|场景下)[,:]?则?(.+)$|^(?:[当若]|如果)(?:([^则]+),则|((?:[^,\[(]|[\[(][^\])]*[\])])+),)(.+)$"
        );
        let Some(found) = opening.captures(sentence).filter(|_| !sentence.contains("时)")) else {
            return Some((Vec::new(), sentence));
        };
        let condition = found.get(1).or(found.get(3)).or(found.get(4))?;
        let body = found.get(2).or(found.get(5))?;
        // With no word to open it, a condition does not reach back over a stated range.
        if condition.start() == 0
            && pattern!("^[^,]*(范围|支持).*,[^)\\]]*$").is_match(condition.as_str())
        {
            return Some((Vec::new(), sentence));
        }
        let mut head = Head::new(subject);
        let mut when = Vec::new();
        for part in clauses(condition.as_str(), &['且', ',']) {
            // Of "A or B is X", each would be a condition of its own.
            let claims = self.clause(&part, &mut head).filter(|all| all.iter().all(is_testable));
            match claims.filter(|claims| claims.len() == 1 || !part.contains('或')) {
                Some(claims) => when.extend(claims),
                // The words before a comma may be clauses of their own.
                None if !is_conditional(condition.as_str().split(',').next()?)
                    && condition.start() == 0
                    && condition.as_str().contains(',') =>
                {
                    return Some((Vec::new(), sentence));
                }
                None => return None,
            }
        }
        Some((when, body.as_str()))
    }

    fn clause(&mut self, text: &str, head: &mut Head) -> Option<Vec<Claim>> {
        let text = pattern!("^(且|并|其中|[两二]者|它们?|[该此]参数|该)+").replace(text, "");
        let text = pattern!("^其([^余他它])").replace(&text, "$1");
        let text = phrase!("^满足(<P>.*[为<>≤≥])").replace(&text, "$1");
        let wordings = [
            Some(text.to_string()),
            without_gloss(&text),
            self.context.sizes.spelt_out(&text),
            self.without_roles(&text, head),
        ];
        let mut candidates = wordings.iter().flatten().flat_map(|text| head.candidates(text));
        let claims_of = |text: &str| phrases::read(text, self.terms, &self.context);
        let of_vectors = |text: &str| claims_of(&self.context.sizes.of_vectors(text, self.terms)?);
        let read = |full: String| Some((claims_of(&full).or_else(|| of_vectors(&full))?, full));
        let found = candidates.find_map(read);
        drop(candidates);
        // A plain number or word has nothing but its value, whatever a remark on it names.
        let is_number = |&param: &usize| {
            !self.terms.ctype(param).is_pointer() || self.terms.ctype(param) == CType::Text
        };
        let is_remark = found.is_none()
            && params_in(&head.subject).first().is_some_and(is_number)
            && !phrase!("^<P>|[<>≤≥为]").is_match(&text)
            && !params_in(&text).iter().any(is_number);
        if !is_remark {
            head.follow(&text, found.as_ref().map(|(_, full)| full.as_str()));
        }
        let (claims, _) = found?;
        for claim in &claims {
            let is_input = |param: &usize| !self.terms.is_output(*param);
            let (known, named) = match &claim.fact {
                Fact::Promotable(params) => (&mut self.context.promoted, params.clone()),
                Fact::Broadcastable(left, right) => {
                    (&mut self.context.broadcast, vec![*left, *right])
                }
                _ => continue,
            };
            known.extend(named.into_iter().filter(is_input));
            known.sort_unstable();
            known.dedup();
        }
        Some(claims)
    }

    /// In the row of an output, "the output's shape" is its own; likewise for an input.
    fn without_roles(&self, text: &str, head: &Head) -> Option<String> {
        let own = params_in(&head.subject).pop().map(|own| match self.terms.is_output(own) {
            true => "输出",
            false => "输入",
        });
        let is_tensor = params_in(&head.subject).iter().all(|&own| self.terms.is_tensor(own));
        let bare = own.and_then(|role| text.strip_prefix(role));
        let bare = bare.filter(|rest| is_tensor || pattern!("^值?范围").is_match(rest));
        Some(self.terms.with_roles(bare.unwrap_or(text))).filter(|spelt| spelt != text)
    }

    /// Rows that speak of "the inputs and outputs" mean every parameter that the rest fits.
    fn name_subjects(&self, sentence: &str) -> String {
        if pattern!("^(传入|不支持)空tensor(场景)?$").is_match(sentence)
            && self.terms.0.params.first().is_some_and(|first| first.ctype == CType::Tensor)
        {
            return format!("{}为空tensor", param_symbol(0));
        }
        let everyone = pattern!(
            "^(如果)?(传入|必选|计算|参数|输入|输出|指针类型入参|tensor|数据|[与或、])*(类型为acltensor且其)?(类型|shape|维度|格式|值不在|为空指针$)"
        );
        let sentence =
            pattern!("^(如果)?传入参数为必选.*且为空指针.*").replace(sentence, "参数为空指针");
        let Some(rest) = everyone.captures(&sentence).and_then(|found| found.get(4)) else {
            return sentence.into();
        };
        let (subject, rest) = sentence.split_at(rest.start());
        let is_meant = |&param: &usize| {
            let is_output = self.terms.is_output(param);
            let is_named = subject.contains(if is_output { "输出" } else { "输入" });
            let is_typed = self.terms.has(Measure::Dtype, param);
            (is_named || !subject.contains('输'))
                && (is_typed != rest.starts_with('值') || rest == "为空指针")
        };
        if !rest.contains("范围") && rest != "为空指针" {
            return sentence.into();
        }
        let params = (0..self.terms.0.params.len()).filter(is_meant);
        params.map(|param| param_symbol(param).to_string()).collect::<Vec<_>>().join("、")
            + &rest.replace("为空指针", "必选为空指针")
    }
}

/// The subject of the last clause, and what of it was measured.
struct Head {
    subject: String,
    measure: String,
    /// After a clause that was not understood, "the value" may be that of anything in it.
    is_lost: bool,
    /// Whether such a clause named another parameter, whose axes may be meant from then on.
    has_rival: bool,
}

impl Head {
    fn new(subject: &str) -> Self {
        Self {
            subject: subject.to_owned(),
            measure: String::new(),
            is_lost: false,
            has_rival: false,
        }
    }

    fn candidates(&self, text: &str) -> Vec<String> {
        let Self { subject, measure, is_lost, has_rival } = self;
        if text.starts_with(|first| param_of(first).is_some()) || subject.is_empty() {
            return vec![text.to_owned()];
        }
        let is_plain =
            phrase!(r"^(类型|shape|格式|维度|(字符串)?长度|个数|NC维度|不能与<P>一致$|(仅?支持|为)[0-9][-~或0-9维]*维(tensor)?$|[0-9]维tensor$|值?范围[为在]?\[-<P>维度)|空tensor|空指针|非连续")
                .is_match(text)
                || !has_rival && phrase!("^除?第[-+][0-7]维|^与<PS>(类型与)?shape一致$").is_match(text);
        // A count of axes from none up is that of a batch which the last clause explained.
        let is_plain = is_plain && !(*is_lost && pattern!("^支持0[-~][1-7]维$").is_match(text));
        if measure.contains("第-1维") && pattern!("^其[余他它]维").is_match(text) {
            return vec![format!("{subject}除第-1维外{text}")];
        }
        let has_measure = is_plain || phrase!(&format!("^(?:{MEASURES}|各)")).is_match(text);
        match (has_measure, *is_lost && !is_plain) {
            (_, true) => vec![text.to_owned()],
            (true, _) => vec![format!("{subject}{text}")],
            _ if measure.is_empty() => vec![text.to_owned(), format!("{subject}{text}")],
            _ => vec![text.to_owned(), format!("{subject}{measure}{text}")],
        }
    }

    fn follow(&mut self, text: &str, understood: Option<&str>) {
        let start = phrase!(&format!("^(<PS>)(类型|格式|{MEASURES})?"));
        if let Some(found) = start.captures(understood.unwrap_or(text)) {
            self.subject = found[1].to_owned();
            self.measure = found.get(2).map_or("", |measure| measure.as_str()).to_owned();
        }
        let names_others = text.contains(|letter: char| letter.is_ascii_alphabetic())
            || !params_in(text).is_empty();
        let own = params_in(&self.subject);
        self.has_rival |=
            understood.is_none() && params_in(text).iter().any(|one| !own.contains(one));
        let turns_to_values = self.measure == "长度" && text.contains('值');
        self.is_lost |=
            understood.is_none() && (names_others || turns_to_values || text.contains('维'));
    }
}

/// A shape makes a condition only where it is all letters, and so says no more than its rank.
fn is_testable(condition: &Claim) -> bool {
    let Fact::Shapes(_, shapes) = &condition.fact else { return true };
    matches!(&shapes[..], [only] if only.iter().all(|length| is_letter(length)))
}

/// The clause without a closing remark in brackets, unless that may limit it.
fn without_gloss(clause: &str) -> Option<String> {
    let found = pattern!(r"^(.*[\p{Han}\])0-9])\(([^()]*)\)$").captures(clause)?;
    let is_limit = is_conditional(&found[2]) || pattern!("[或可也不]").is_match(&found[2]);
    (!is_limit).then(|| found[1].to_owned())
}

/// A comma inside a list of numbers or words does not end a clause.
fn clauses(text: &str, marks: &[char]) -> Vec<String> {
    let mut clauses: Vec<String> = Vec::new();
    for part in split_outside_brackets(text, marks) {
        let continues = pattern!(
            r#"^(-?[0-9.]+(\([^()]*\))?|"[^"]*"|[A-Z_]+|[\[(].*[\])])([、或与].*|维|范围内|中一种|[二三四]值之一)?$"#
        )
        .is_match(part)
            && !phrase!("^[A-Z_]+与.*<P>").is_match(part);
        match clauses.last_mut().filter(|_| continues) {
            Some(last) => *last = format!("{last},{part}"),
            None => clauses.push(part.to_owned()),
        }
    }
    clauses
}
