//! Every function, operator and cast, with extreme arguments, and damaged patterns and format strings.

use fastrand::Rng;

use super::values::SAMPLES;
use super::{Subject, mutate};

/// Each call that the catalogs list, with `#` for each argument, and then the types of the arguments.
const SIGNATURES: &str = "
    SELECT CASE WHEN proretset THEN '* FROM ' ELSE '' END || quote_ident(proname) || '('
            || array_to_string(array_fill('#'::text, ARRAY[pronargs::int]), ', ') || ')'
            || CASE prokind WHEN 'w' THEN ' OVER ()' ELSE '' END,
        coalesce((SELECT string_agg(format_type(it, NULL), ';' ORDER BY place)
            FROM unnest(proargtypes::oid[]) WITH ORDINALITY arguments (it, place)), '')
    FROM pg_proc WHERE proname !~ 'sleep|_backend$|advisory|set_config'
    UNION SELECT CASE oprkind WHEN 'b' THEN '# ' ELSE '' END || replace(oprname, '#', '♯') || ' #',
        concat_ws(';', format_type(nullif(oprleft, 0), NULL), format_type(oprright, NULL))
    FROM pg_operator
    UNION SELECT '#::' || format_type(casttarget, NULL), format_type(castsource, NULL) FROM pg_cast
    ORDER BY 1, 2";

/// A constant of a type, or of any that might do if there is no sample of it.
fn argument(rng: &mut Rng, wanted: &str, element: &str) -> String {
    let wanted = match wanted {
        "anyarray" | "anycompatiblearray" => &format!("{element}[]"),
        "anyelement" | "anycompatible" => element,
        _ => wanted,
    };
    let known = SAMPLES.iter().find(|(name, ..)| *name == wanted);
    let (ty, _, samples) = known.unwrap_or_else(|| mutate::pick(rng, SAMPLES));
    let sample = mutate::pick(rng, samples);
    match rng.u8(..20) {
        0 => format!("NULL::{ty}"),
        1..10 if *ty == "text" => format!("{}::text", mutate::quoted(&mutate::text(rng, sample))),
        // A constant's scale is known, which takes it down other paths.
        1..10 if *ty == "numeric" && !sample.contains(['N', 'I']) => format!("({sample})"),
        _ => format!("{}::{ty}", mutate::quoted(sample)),
    }
}

#[test]
fn extreme_arguments_give_a_value_or_an_ordinary_error() {
    let (mut subject, mut rng) = (Subject::new(), mutate::rng());
    let listed = subject.run(&format!("SELECT string_agg(a || '¦' || b, '¶') FROM ({SIGNATURES}) it (a, b)"));
    let listed = listed.split_once("row(").and_then(|(_, rest)| rest.rsplit_once("), SELECT 1")).expect(&listed).0;
    let signatures: Vec<_> = listed.split('¶').map(|it| it.split_once('¦').unwrap()).collect();
    assert!(signatures.len() > 1000);
    subject.run("SET TimeZone = 'America/St_Johns'");
    for (call, types) in std::iter::repeat_n(&signatures, mutate::rounds(1)).flatten() {
        let element = *mutate::pick(&mut rng, &["integer", "text", "numeric", "interval", "double precision"]);
        let (mut sql, mut rows) = (call.to_string(), [vec!["0".to_owned()], vec!["0".to_owned()]]);
        for ty in types.split_terminator(';') {
            let constant = argument(&mut rng, ty, element);
            if rng.bool() || call.starts_with('*') {
                sql = sql.replacen('#', &constant, 1);
                continue;
            }
            rows[0].push(constant);
            rows[1].push(argument(&mut rng, ty, element));
            sql = sql.replacen('#', &format!("column{}", rows[0].len()), 1);
        }
        let from = format!("FROM (VALUES ({}), ({})) it", rows[0].join(", "), rows[1].join(", "));
        let from = if call.starts_with('*') { "" } else { &from };
        subject.run(&format!("SELECT {} {from} LIMIT 3", sql.replace('♯', "#")));
    }
    subject.finish();
}
