//! `tarn demo`: a small TPC-H lake in a temporary folder, served until the process is stopped.

mod delta;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::sync::LazyLock;

use arrow::array::RecordBatchReader;
use tarn_types::Result;
use tpchgen::distribution::Distributions;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator, PartSuppGenerator,
    RegionGenerator, SupplierGenerator,
};
use tpchgen::text::TextPool;
use tpchgen_arrow::{
    CustomerArrow, LineItemArrow, NationArrow, OrderArrow, PartArrow, PartSuppArrow, RegionArrow, SupplierArrow,
};

use crate::cli::ServerFlags;
use crate::{failed, serve};

const CONSOLE_PORT: u16 = 8432;
const QUERY: &str = "\
    SELECT n_name AS nation, count(*) AS items, sum(l_extendedprice) AS sales
    FROM lineitem JOIN supplier ON s_suppkey = l_suppkey JOIN nation ON n_nationkey = s_nationkey
    WHERE l_shipmode = 'AIR' GROUP BY nation ORDER BY sales DESC LIMIT 5;";

/// The text that comments are cut from. The standard pool is 300 MB, and takes longer to make than all the tables.
static TEXT: LazyLock<TextPool> = LazyLock::new(|| TextPool::new(1 << 20, Distributions::static_default()));

pub fn run(scale: f64, mut flags: ServerFlags) -> Result<()> {
    let home = tempfile::Builder::new().prefix("tarn-demo-").tempdir();
    let home = home.map_err(|error| failed("create a temporary folder", error))?;
    let lake = home.path().join("lake");
    flags.cache_dir.get_or_insert_with(|| home.path().join("cache"));
    for (name, rows) in tables(scale) {
        delta::append(&lake.join(name), rows).map_err(|error| failed(&format!("write table \"{name}\""), error))?;
    }
    flags.http.get_or_insert_with(console_address);
    serve::run(&lake.to_string_lossy(), flags, |address| greeting(&lake, address))
}

/// The usual port, or any free one if that is taken.
fn console_address() -> SocketAddr {
    let is_free = TcpListener::bind((Ipv4Addr::LOCALHOST, CONSOLE_PORT)).is_ok();
    (Ipv4Addr::LOCALHOST, if is_free { CONSOLE_PORT } else { 0 }).into()
}

fn tables(scale: f64) -> [(&'static str, Box<dyn RecordBatchReader>); 8] {
    let words = Distributions::static_default();
    macro_rules! rows {
        ($arrow:ident, $generator:ident $(, $size:expr)*) => {
            Box::new($arrow::new($generator::new_with_distributions_and_text_pool($($size,)* words, &TEXT)))
        };
    }
    [
        ("region", rows!(RegionArrow, RegionGenerator)),
        ("nation", rows!(NationArrow, NationGenerator)),
        ("supplier", rows!(SupplierArrow, SupplierGenerator, scale, 1, 1)),
        ("customer", rows!(CustomerArrow, CustomerGenerator, scale, 1, 1)),
        ("part", rows!(PartArrow, PartGenerator, scale, 1, 1)),
        ("partsupp", Box::new(PartSuppArrow::new(PartSuppGenerator::new_with_text_pool(scale, 1, 1, &TEXT)))),
        ("orders", rows!(OrderArrow, OrderGenerator, scale, 1, 1)),
        ("lineitem", rows!(LineItemArrow, LineItemGenerator, scale, 1, 1)),
    ]
}

fn greeting(lake: &Path, address: SocketAddr) -> String {
    let (host, port) = (address.ip(), address.port());
    format!(
        "The TPC-H tables are in {}\n\nConnect:\n    psql -h {host} -p {port} -U tarn\n\nTry:\n    {QUERY}\n\n\
         Press Ctrl-C to stop the server and delete the tables.\n",
        lake.display()
    )
}
