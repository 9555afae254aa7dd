//! The keywords of PostgreSQL's grammar.

use tarn_expr::Expr;
use tarn_macros::table;
use tarn_types::{Field, Type, ValueRef};

use crate::declare::Rows;

/// No name at all.
const RESERVED: &str = "\
    all analyse analyze and any array as asc asymmetric both case cast check collate column constraint create \
    current_catalog current_date current_role current_time current_timestamp current_user default deferrable desc \
    distinct do else end except false fetch for foreign from grant group having in initially intersect into \
    lateral leading limit localtime localtimestamp not null offset on only or order placing primary references \
    returning select session_user some symmetric system_user table then to trailing true union unique user using \
    variadic when where window with";

/// Names of functions and types only.
const NOT_COLUMNS: &str = "\
    authorization binary collation concurrently cross current_schema freeze full ilike inner is isnull join left \
    like natural notnull outer overlaps right similar tablesample verbose";

/// Names of anything but functions and types.
const NOT_FUNCTIONS: &str = "\
    between bigint bit boolean char character coalesce dec decimal exists extract float greatest grouping inout \
    int integer interval json json_array json_arrayagg json_exists json_object json_objectagg json_query \
    json_scalar json_serialize json_table json_value least merge_action national nchar none normalize nullif \
    numeric out overlay position precision real row setof smallint substring time timestamp treat trim values \
    varchar xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot \
    xmlserialize xmltable";

/// Names of anything.
const UNRESERVED: &str = "\
    abort absent absolute access action add admin after aggregate also alter always asensitive assertion \
    assignment at atomic attach attribute backward before begin breadth by cache call called cascade cascaded \
    catalog chain characteristics checkpoint class close cluster columns comment comments commit committed \
    compression conditional configuration conflict connection constraints content continue conversion copy cost \
    csv cube current cursor cycle data database day deallocate declare defaults deferred definer delete delimiter \
    delimiters depends depth detach dictionary disable discard document domain double drop each empty enable \
    encoding encrypted enforced enum error escape event exclude excluding exclusive execute explain expression \
    extension external family filter finalize first following force format forward function functions generated \
    global granted groups handler header hold hour identity if immediate immutable implicit import include \
    including increment indent index indexes inherit inherits inline input insensitive insert instead invoker \
    isolation keep key keys label language large last leakproof level listen load local location lock locked \
    logged mapping match matched materialized maxvalue merge method minute minvalue mode month move name names \
    nested new next nfc nfd nfkc nfkd no normalized nothing notify nowait nulls object objects of off oids old \
    omit operator option options ordinality others over overriding owned owner parallel parameter parser partial \
    partition passing password path period plan plans policy preceding prepare prepared preserve prior privileges \
    procedural procedure procedures program publication quote quotes range read reassign recursive ref referencing \
    refresh reindex relative release rename repeatable replace replica reset restart restrict return returns \
    revoke role rollback rollup routine routines rows rule savepoint scalar schema schemas scroll search second \
    security sequence sequences serializable server session set sets share show simple skip snapshot source sql \
    stable standalone start statement statistics stdin stdout storage stored strict string strip subscription \
    support sysid system tables tablespace target temp template temporary text ties transaction transform trigger \
    truncate trusted type types uescape unbounded uncommitted unconditional unencrypted unknown unlisten unlogged \
    until update vacuum valid validate validator value varying version view views virtual volatile whitespace \
    within without work wrapper write xml year yes zone";

/// The keywords that are no alias without AS.
const NOT_BARE: &str = "\
    array as char character create day except fetch filter for from grant group having hour intersect into isnull \
    limit minute month notnull offset on order over overlaps precision returning second to union varying where \
    window with within without year";

/// Whether a word cannot stand as a name everywhere.
pub fn needs_quotes(word: &str) -> bool {
    [RESERVED, NOT_COLUMNS, NOT_FUNCTIONS].iter().flat_map(|list| list.split(' ')).any(|keyword| keyword == word)
}

fn columns(_: &[Expr]) -> Vec<Field> {
    let names = ["word", "catcode", "barelabel", "catdesc", "baredesc"].into_iter();
    names
        .zip([Type::Text, Type::Byte, Type::Bool, Type::Text, Type::Text])
        .map(|(name, ty)| Field::new(name, ty))
        .collect()
}

/// Lists the keywords, and where each may be a name.
#[table("pg_get_keywords() -> any", specialize = columns, example("catcode FROM pg_get_keywords() WHERE word = 'all'", "R"))]
fn pg_get_keywords(out: &mut Rows) {
    let categories = [
        (RESERVED, "R", "reserved"),
        (NOT_COLUMNS, "T", "reserved (can be function or type name)"),
        (NOT_FUNCTIONS, "C", "unreserved (cannot be function or type name)"),
        (UNRESERVED, "U", "unreserved"),
    ];
    let all =
        categories.iter().flat_map(|&(list, code, meaning)| list.split(' ').map(move |word| (word, code, meaning)));
    let mut all: Vec<_> = all.collect();
    all.sort_unstable();
    for (word, code, meaning) in all {
        let is_bare = !NOT_BARE.split(' ').any(|other| other == word);
        out.push(word);
        out.push(code);
        out.push(ValueRef::Bool(is_bare));
        out.push(meaning);
        out.push(if is_bare { "can be bare label" } else { "requires AS" });
    }
}
