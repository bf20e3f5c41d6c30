//! One spelling for the many ways in which pages say the same thing.
//!
//! In canonical text each parameter and each dtype is one private-use character, synonyms are one
//! word, and spaces and filler words are gone, so that a short pattern matches a whole clause.

use std::collections::HashMap;
use std::sync::LazyLock;

use npufuzz_model::Dtype;
use regex::{Captures, Regex};

use super::passage;
use crate::page::{Column, Passage, Row};
use crate::pattern;

const FIRST_PARAM: u32 = 0xE000;
const FIRST_DTYPE: u32 = 0xE100;

/// In order; a later entry sees what the earlier ones left.
const REWRITES: &[(&str, &str)] = &[
    (r"[\s`$\\]", ""),
    (r"^(-|\d[.、)]([^\d]))", "$2"),
    (r"\((参见|详见|参考|具体参见|请参见)[^()]*\)|,(参见|详见|具体参见)[^,]*$", ""),
    (r"(?i)tensor|张量", "tensor"),
    (r"(^|[,。])Device侧的?(acl)?tensor,|Device侧的?([0-9]D)", "$1$3"),
    (r"(?i)broadcast|广播", "broadcast"),
    (r"(?i)shapesize", "总数"),
    (r"元素(的)?(个数|数量|总数|数)", "个数"),
    (r"中?每个tensor的?个数", "总数"),
    (r"时候", "时"),
    (r"(超出|除)了", "$1"),
    (r"(?i)(数据|元素数据)?(shape|形状)", "shape"),
    (r"(?i)(元素)?数据类型|(?-u:\b)d?type(?-u:\b)", "类型"),
    (r"(?i)数据格式|(?-u:\b)format(?-u:\b)", "格式"),
    (r"(?i)nullptr|null", "空指针"),
    (r"(shape的?|数据)?(维度的?(数量|个数|数)|维数)|shape的?(维度|dim)|数据维度", "维度"),
    (r"(数组的?)?(长度|(?-u:\b)size(大小)?)", "长度"),
    (r"tensor的?(数量|个数)", "长度"),
    (r"不同", "不一致"),
    (r"相同|一样|相等", "一致"),
    (r"(?:相异|未一致|不等)($|[,。;])", "不一致$1"),
    (r"(当前|目前)(版本)?|暂时?|保持|完全|(必须|需要|要求|应该|应当)|[需须的均都]", ""),
    (r"(传入|输入|输出|指定|入参|出参|参数|属性|计算|可选)+(<P>)", "$2"),
    (r"(输入|输出)tensor(\((<P>)\)|(<P>))", "$3$4"),
    (r"(<P>)(参数|数组|列表|输入|输出|指针)+", "$1"),
    (r"(?:输入|输出)?(?:参数)?\((<P>(?:[、,]<P>)+)\)(或|类型|为空指针)", "$1$2"),
    (r"^(<PS>):", "$1"),
    (r"[要应](与|和|为|是|满足|大于|小于)", "$1"),
    (r"或者|或是", "或"),
    (r"并且|而且|,同时", "且"),
    (r"同时", "一并"),
    (r"以及|[和跟及]", "与"),
    (r"只能|只支持|仅支持|仅能|只有|固定为|恒为", "仅支持"),
    (r"仅支持[为是]", "仅支持"),
    (r"不能够?|不可以?|无法|不得|不允许", "不能"),
    (r"可以|能够", "可"),
    (r"转[化换][成为到]?", "转换"),
    (r"[之以](后|内)", "$1"),
    (r"推导(出来|得到)|计算后|推导后出", "推导出"),
    (r"转为", "转换"),
    (r"(^|[^d])cast[成为到]", "${1}转换"),
    (r"(类型)?推导失败|不能推导出类型", "不能做类型推导"),
    (r"满足与(<PS>)类型推导规则", "与${1}类型满足推导规则"),
    (r"(满足)?broadcast(关系后|后得到)?(shape|结果)($|[,。;]|不?一致)", "broadcast后shape$4"),
    (r"互相?推导", "推导"),
    (r"(取值|数值|元素值|值域|数据)范围", "值范围"),
    (r"(元素)?(取值|数值)|元素值", "值"),
    (r"最后一(维度|个维度|维|根轴|轴)|尾轴", "第-1维"),
    (r"倒数第[二2]个?(维度|维)", "第-2维"),
    (r"倒数第[三3]个?(维度|维)", "第-3维"),
    (r"第[一0]个?(维度|维|轴)|首[轴维]", "第+0维"),
    (r"第二个?(维度|维)", "第+1维"),
    (r"第三个?(维度|维)", "第+2维"),
    (r"第四个?(维度|维)", "第+3维"),
    (r"倒数第\+0维", "第-1维"),
    (r"最?([前后])[两二2]个?(维度|维|轴)", "${1}2维"),
    (r"最?([前后])[三3]个?(维度|维|轴)", "${1}3维"),
    (r"(第[-+][0-3]维)\([A-Z]\)", "$1"),
    (r"与输入(参数)?(经过|做|进行)?broadcast后", "与broadcast后"),
    (r"(\[[0-9]+,[0-9]+\])内([0-9]+)整数倍值?", "$1,值为${2}整数倍"),
    (r"(<P>)\.长度\((<P>|-?[0-9])\)", "$1.shape[$2]"),
    (r"(<P>)在(<P>)维度?上(长度|大小)", "$1.shape[$2]"),
    (r"(<P>)\.shape\[(-[1-3])\]", "${1}第${2}维"),
    (r"(<P>)\.?shape\[([0-3])\]", "${1}第+${2}维"),
    (r"(<P>)\.shape($|[^\[)])", "${1}shape$2"),
    (r"rank\((<P>)\)|len\((<P>)\.shape\)", "$1${2}维度"),
    (r"零", "0"),
    (r"(支持|为|是|于|过|或|、|^|<P>)一维", "${1}1维"),
    (r"(支持|为|是|于|过|或|、|^|<P>)[二两]维", "${1}2维"),
    (r"(支持|为|是|于|过|或|、|^|<P>)三维", "${1}3维"),
    (r"(支持|为|是|于|过|或|、|^|<P>)四维", "${1}4维"),
    (r"(支持|为|是|于|过|或|、|^|<P>)五维", "${1}5维"),
    (r"(?-u:\b)(\d)D(tensor|$|[/、或,。;时到(])", "${1}维$2"),
    (r"(为|支持)([0-9]维)度($|[,。;])", "$1$2$3"),
    (r"大于或?等于|不能?小于|不低于|不少于|至少为?|>=", "≥"),
    (r"小于或?等于|等于或小于|(最大)?不能?(大于|超过|高于)|最[多大](支持|为)|<=", "≤"),
    (r"大于|超过了?", ">"),
    (r"小于", "<"),
    (r"!=", "不为"),
    (r"等于|是|==?", "为"),
    (r"[要应]([<>≤≥])", "$1"),
    (r",对应(<P>(?:[、与/]<P>)*类型为)", ",$1"),
    (r"两倍", "2倍"),
    (r"二分之一", "一半"),
    (r"范围中($|[,。;])", "范围内$1"),
    (r"shape大小(不?为1($|[时,。;]))", "个数$1"),
    (r"tensorList长度", "长度"),
    (r"各个?维度表示:?([\[(])", "shape为$1"),
    (r"为一个(?:维度为)?([0-9]维)", "为$1"),
    (r"支持shape(?:范围)?为|shape可?(?:表示|表达)为|各维度含义分别为", "shape为"),
    (r"shape为(?:标量)?[\[{]([^\[\]{}]*)[\]}](?:[一二三四]维tensor)?", "shape为[$1]"),
    (r"^(?:满足)?shape约束:(<P>)", "$1"),
    (r"(shape与<P>相比),", "$1"),
    (r"(除[^,。]{1,8}外),(其[余他它]维|shape与)", "$1$2"),
    (r"一致、(<P>第|类型)", "一致,$1"),
    (r"(<P>)channels", "${1}通道数"),
    (r"(个数为1或)个数", "$1"),
    (r"(为1或)(?:与([^,。]+)一致|为)", "$1$2"),
    (r"(可|能)整除([0-9]+)", "${1}被${2}整除"),
    (
        r"(?i)(?:^|[,。;])(?:值为([0-9]+),?表示|(true|false)(?::|表示))(输出(?:矩阵)?(?:类型|shape)为)",
        "。当值为$1${2}时,$3",
    ),
    (r"(推荐|建议值)[-0-9e.]+(,[-0-9e.]+)*,范围", "范围"),
    (r"^值约束:", ""),
    (r"值区间", "值范围"),
    (r#"(^|[,。;:])值范围:?([0-9"{])"#, "${1}值范围为$2"),
    (r"(?-u:\b)([0-9])-[A-Z]{3,4}($|[、。])", "$1$2"),
    (r"(第[-+][0-3]维)[A-Z][0-9]?($|[,。])", "$1$2"),
    (r"(<P>)数(>|整除)", "$1$2"),
    (r"仅支持以下值:", "仅支持"),
    (r"不与(<P>)一致", "与${1}不一致"),
    (r"(<P>)中个数", "${1}个数"),
    (r"(<P>)shape大小(不?一致)", "${1}个数$2"),
    (r"(为[0-9.]+)但(<P>不?为)", "${1}且$2"),
    (r"(^|[,。;])仅支持(<P>)值?为", "$1${2}仅支持"),
    (r"(^|[,。;])仅支持(<P>第-1维)", "$1$2"),
    (r"仅支持(设为|填)", "仅支持"),
    (r"字符串长度>([0-9]+),<([0-9]+)", "字符串长度范围为($1,$2)"),
    (r"不支持(第-1维|<P>所在轴)为([0-9])", "${1}不为$2"),
    (r"(<P>)所在轴", "在${1}轴"),
    (r"(^|[,。])(<P>)对应(<P>)轴为", "$1${3}在${2}轴为"),
    (r"(^|[,。])可选值([0-9])", "${1}值范围为$2"),
    (r"若不指定则默认为-?[0-9]+,", ""),
    (r"与(<P>)中各?tensor(类型)?一致", "与$1${2}一致"),
    (r"(<P>)该参数中长度|^该参数中长度", "${1}长度"),
    (r"(<D>)\(且(与<P>一致)\)", "$1,类型$2"),
    (r"(^|[,。;]|<P>)值(-?[0-9][0-9、或]+($|[,。;]))", "${1}值为$2"),
    (r"不能有0", "不能为0"),
    (r"右对齐时", "右对齐"),
    (r";否则", ",否则"),
    (r"与输入\p{Han}{2,4}(<P>)一致", "与${1}一致"),
    (r"(^|[,。])与(<P>)个数一致", "${1}个数与${2}个数一致"),
    (r"当提供(<P>)时输出,", "当${1}存在时,"),
    (
        r"^shape支持[0-9]维(\([^()]*\))或当(<P>为[Tt]rue)时(\([^()]*\))",
        "当${2}时,shape为$3,否则shape为$1",
    ),
    (r"不支持(?:该功能|该参数)?,传入?(空指针|0|false)(?:空指针)?(?:即可)?($|[。;.])", "仅支持$1$2"),
    (r"(^|[,。;])仅支持(<P>)值为?([0-9])", "$1${2}仅支持$3"),
    (r"(?:tensorList)?支持包含长度为([0-9]+)[-~]([0-9]+)", "长度范围为[$1,$2]"),
    (r"(^|[,。;])列表(长度为[0-9]+($|[,。;]))", "$1$2"),
    (r"tensor中元素仅支持一个|仅?包含一个元素tensor|仅支持一个元素", "个数为1"),
    (r"(?:输出|为)一个(类型为<D>),(?:一|1)维(个数为1)", "$1,维度为1维,$2"),
    (r"(?:值值域|可选值范围|值范围限制)为", "值范围为"),
    (r"(值范围在\[[^\]]*\])浮点数", "$1"),
    (r"范围([0-9.]+)<(<P>)<([0-9.]+)", "${2}范围为($1,$3)"),
    (r"(^|[,:])([0-9])≤(<P>维度)≤([0-9])", "$1${3}在[$2,$4]"),
    (r"(第[-+][0-3]维)与(第[-+][0-3]维)(>0)", "$1$3,$2$3"),
    (r"或(第[-+][0-3]维)与(第[-+][0-3]维)(与<P>第[-+][0-3]维不一致)", "或$1$3,或$2$3"),
    (r"½([A-Z])\(([A-Z]-1)\)", "$1*($2)//2"),
    (r"^(<P>)中,(shape|类型)", "$1$2"),
    (r"([0-9]维或[0-9]维tensor)\(([0-9]维时(?:[^()]|\([^()]*\))*)\)", "$1;$2"),
    (
        r"(?:Device侧)?([0-9])[D维]\(shape[^()]*\)或([0-9])[D维]\(shape[^()]*\)tensor",
        "为${1}维或${2}维tensor",
    ),
    (r"(^|[。;])(当传入有效数据时|如果提供|使用时),", "${1}存在时,"),
    (r"(^|[,。;当])(没有|无)(<P>)时", "$1${3}不存在时"),
    (r"(^|[,。;当])有(<P>)时", "$1${2}存在时"),
    (
        r"(^|[,。;])[只仅][在当]([^,。;时]+)时(有效|生效|输出)($|[,。;])",
        "。当${2}时有效,否则无效。",
    ),
    (r"(?i)true", "true"),
    (r"(?i)false", "false"),
    (r"\((非空时|若存在|可选)\)", ""),
    (r"(<P>)shape为空tensor", "${1}为空tensor"),
    (r"(可为空|可为空指针|可选),(非空时)", "$1。$2"),
    (r"(<P>)中(长度|对应tensor)", "$1$2"),
    (r"(<P>)对应tensor|(<P>)中tensor个?(类型[^不一]|或|、|与)", "$1$2$3"),
    (r"与(<P>)中tensorshape一致", "与${1}shape一致"),
    // A list of parameters may keep a name that the function no longer has.
    (r"(<P>)(、[a-z][A-Za-z0-9]{2,})+([、或]<P>)", "$1$3"),
    // Twice, since neighbouring matches share a parameter.
    (r"(<P>)[/,与](<P>)", "$1、$2"),
    (r"(<P>)[/,与](<P>)", "$1、$2"),
    (r"(<D>)[/,与、或]+(<D>)", "$1$2"),
    (r"(<D>)[/,与、或]+(<D>)", "$1$2"),
    // A code is followed by the dtypes that it stands for.
    (r"(<P>为[0-9/、或]+)时?,(?:对应类型|<PS>类型)为<D>+时?,(仅?支持\{)", "${1}时,$2"),
    (r"^关于(<PS>)shape约束:([\[(])", "${1}shape为$2"),
    (r"(?:^|,)本页?接口仅支持(<P>(?:[、/](?:<P>|out))*)为(<D>+)、", ";${1}类型仅支持$2;"),
    (r"(满足)?(-?[0-9.]+)≤(<P>)≤([0-9.]+)($|[,。;])", "在[$2,$4]范围@$3$5"),
    (r"(^|[,且。;])(<P>)?(不)?在(\[[^\]]*\])范围@(<P>)", "$1$5${3}在$4"),
];

/// Compiles a pattern over canonical text: `<P>` is a parameter, `<PS>` a run of them, `<D>` a dtype.
pub fn compile(pattern: &str) -> Regex {
    let pattern = pattern.replace("<PS>", "<P>(?:[、或]<P>)*");
    let pattern =
        pattern.replace("<P>", r"[\x{E000}-\x{E0FF}]").replace("<D>", r"[\x{E100}-\x{E1FF}]");
    crate::compile(&pattern)
}

/// The names by which a page calls a function's parameters.
pub struct Names {
    positions: HashMap<String, usize>,
    /// The figure by which the page calls the first axis, if it gives that away.
    first_axis: Option<u32>,
}

impl Names {
    /// Earlier names win. Pages often leave out a suffix, and mix snake case with camel case.
    pub fn new(names: &[(String, usize)]) -> Self {
        let short = names.iter().flat_map(|(name, param)| {
            let stems = ["Optional", "Ref", "Out", "OutOptional"].map(|end| name.strip_suffix(end));
            stems.into_iter().flatten().map(|stem| (key(stem), *param))
        });
        let all: Vec<_> =
            names.iter().map(|(name, param)| (key(name), *param)).chain(short).collect();
        Self { positions: all.into_iter().rev().collect(), first_axis: None }
    }

    /// "Dimension 2" is the second axis on some pages and the third on others.
    pub fn counting_as_in(self, page: &str, rows: &[Row]) -> Self {
        let from_zero = pattern!("第[0零]个?[维轴]").is_match(page);
        let from_one = pattern!("第1维度?[为是]N|第2维度?(固定)?[为是](C|channel)").is_match(page)
            || rows.iter().any(|row| names_last_axis_by_rank(row, page));
        Self { first_axis: (from_zero != from_one).then_some(from_one.into()), ..self }
    }

    /// Unless the word means something already.
    pub fn add(&mut self, word: &str, param: usize) {
        self.positions.entry(key(word)).or_insert(param);
    }

    pub fn position(&self, word: &str) -> Option<usize> {
        let stem = || self.positions.get(&key(word.strip_suffix("Optional")?));
        self.positions.get(&key(word)).or_else(stem).copied()
    }

    pub fn canonical(&self, text: &str) -> String {
        static COMPILED: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
            REWRITES.iter().map(|(pattern, new)| (compile(pattern), *new)).collect()
        });
        let narrow: String = text.chars().filter_map(narrow).collect();
        let narrow = pattern!(r"\.n?dims?(\(\))?").replace_all(&narrow, "维度");
        let narrow = pattern!(r#""([A-Za-z_0-9]+)"参数"#).replace_all(&narrow, "$1");
        let narrow = narrow.replace("只在训练场景输出", "只在training为true时输出");
        let narrow = pattern!("([a-z])(broadcast|shape)").replace_all(&narrow, "$1 $2");
        let counted = |found: &Captures<'_>| match found[1].parse::<u32>().ok().zip(self.first_axis)
        {
            Some((figure, first)) => format!("第+{}维", figure - first),
            None => found[0].to_owned(),
        };
        let narrow = pattern!("第([1-7])个?(?:维度|维|轴)").replace_all(&narrow, counted);
        let words = pattern!(r#""[^"]*"|[A-Za-z_][A-Za-z_0-9]*"#);
        let symbol = |found: &Captures<'_>| {
            // In "the size of x" the word is no parameter, even where one has that name.
            let before = &narrow[..found.get_match().start()];
            let is_attribute = matches!(&found[0], "shape" | "size" | "dtype" | "dim")
                && pattern!(r"[A-Za-z0-9] ?[的.] ?$").is_match(before);
            let is_given = &found[0] == "shape"
                && pattern!(r"^(需要)?为[\[(]").is_match(&narrow[found.get_match().end()..]);
            if is_attribute || is_given { found[0].to_owned() } else { self.symbol(&found[0]) }
        };
        let mut text = words.replace_all(&narrow, symbol).into_owned();
        for (pattern, new) in COMPILED.iter() {
            if let std::borrow::Cow::Owned(rewritten) = pattern.replace_all(&text, *new) {
                text = rewritten;
            }
        }
        passage::tidied(text)
    }

    fn symbol(&self, word: &str) -> String {
        match (self.position(word), dtype_named(word)) {
            (Some(param), _) => param_symbol(param).into(),
            (_, Some(dtype)) => char::from_u32(FIRST_DTYPE + dtype as u32).into_iter().collect(),
            _ => match word {
                "FLOAT8" | "fp8" => {
                    ["float8_e5m2", "float8_e4m3fn"].map(|one| self.symbol(one)).concat()
                }
                "FLOAT4" | "fp4" => {
                    ["float4_e2m1", "float4_e1m2"].map(|one| self.symbol(one)).concat()
                }
                _ => match word.strip_suffix("_shape").and_then(|stem| self.position(stem)) {
                    Some(param) => format!("{}.shape", param_symbol(param)),
                    None => word.to_owned(),
                },
            },
        }
    }
}

/// A tensor of rank 2 has a "dimension 2" only if counting starts at 1.
fn names_last_axis_by_rank(row: &Row, page: &str) -> bool {
    let Some((_, rank)) = row.cells.iter().find(|(column, _)| *column == Column::Rank) else {
        return false;
    };
    let axis = format!("第{}维", rank.text.trim_end_matches('维'));
    let in_own_row = |(_, cell): &(Column, Passage)| {
        cell.text
            .split(['。', '，', '；'])
            .any(|clause| clause.trim_start_matches("shape").starts_with(&axis))
    };
    rank.text.starts_with(['1', '2', '3', '4'])
        && (row.cells.iter().any(in_own_row)
            || ["", "的"].iter().any(|joint| page.contains(&format!("{}{joint}{axis}", row.name))))
}

/// One or two letters name sizes as well, and there `K` and `k` differ.
fn key(name: &str) -> String {
    if name.len() <= 2 { name.to_owned() } else { name.replace('_', "").to_lowercase() }
}

fn narrow(letter: char) -> Option<char> {
    match letter {
        '！'..='～' => char::from_u32(u32::from(letter) - 0xFEE0),
        '“' | '”' | '‘' | '’' | '\'' => Some('"'),
        '`' | '\u{E000}'..='\u{F8FF}' => None,
        other => Some(other),
    }
}

fn dtype_named(word: &str) -> Option<Dtype> {
    let word = word.to_lowercase();
    let word = word.trim_start_matches("acl_").trim_start_matches("dt_").trim_end_matches("_t");
    let spelling = match word {
        "hif8" => "hifloat8",
        "float8_e4m3" | "fp8_e4m3" | "float_e4m3fn" => "float8_e4m3fn",
        "float_e5m2" => "float8_e5m2",
        other => &other.replace("fp8_", "float8_").replace("fp4_", "float4_"),
    };
    spelling.parse().ok().filter(|dtype: &Dtype| dtype.bits() > 0)
}

pub fn param_symbol(param: usize) -> char {
    char::from_u32(FIRST_PARAM + param as u32).unwrap_or_default()
}

pub fn param_of(letter: char) -> Option<usize> {
    let code = u32::from(letter);
    (FIRST_PARAM..FIRST_DTYPE).contains(&code).then(|| (code - FIRST_PARAM) as usize)
}

/// Each once, in the order of their first mention.
pub fn params_in(text: &str) -> Vec<usize> {
    text.chars().filter_map(param_of).collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

pub fn dtypes_in(text: &str) -> Vec<Dtype> {
    let dtype_of = |letter| Dtype::ALL.get(u32::from(letter).checked_sub(FIRST_DTYPE)? as usize);
    text.chars()
        .filter_map(dtype_of)
        .copied()
        .collect::<indexmap::IndexSet<_>>()
        .into_iter()
        .collect()
}
