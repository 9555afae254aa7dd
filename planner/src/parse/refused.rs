//! Parts of PostgreSQL's grammar that Tarn lacks and sqlparser cannot read, so that they are refused by name and not
//! as syntax errors.

use sqlparser::tokenizer::{Token, TokenWithSpan};
use tarn_types::{Error, Result};

use super::cursor::word;
use super::{Place, Source};

const XML_FORMS: [&str; 8] =
    ["xmlelement", "xmlexists", "xmlforest", "xmlparse", "xmlpi", "xmlroot", "xmlserialize", "xmltable"];

pub(super) fn check(tokens: &[TokenWithSpan], source: &Source) -> Result<()> {
    for (index, first) in tokens.iter().enumerate() {
        let Some(name) = word(&first.token) else { continue };
        let token = |distance: usize| tokens.get(index + distance).map_or(&Token::EOF, |it| &it.token);
        let ahead = |distance| word(token(distance)).unwrap_or_default();
        let feature = match (name, ahead(1), ahead(2)) {
            _ if *token(1) == Token::LParen && XML_FORMS.contains(&name) => "XML",
            ("is", "document", _) | ("is", "not", "document") => "XML",
            ("json_table", ..) if *token(1) == Token::LParen => name,
            ("for", "no", "key") | ("for", "key", "share") | ("for", "update" | "share", "of") => {
                "locking rows with FOR UPDATE or FOR SHARE"
            }
            ("collation", "for", _) if *token(2) == Token::LParen => "COLLATION FOR",
            _ => continue,
        };
        return Err(Error::unsupported(feature).at(source.offset(Place::of(first.span))));
    }
    Ok(())
}
