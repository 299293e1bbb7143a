//! Writing Graphviz's DOT language.

use std::fmt::Write;

/// The colours of the boxes around a body, a choice between bodies, and a kernel.
pub const BODY: &str = "#e8f0fa";
pub const CHOICE: &str = "#fdf3dc";
pub const KERNEL: &str = "#e3f3e1";

/// A directed graph, whose nodes and clusters are numbered as they are added.
pub struct Dot {
    text: String,
    count: usize,
}

/// A node, or a cluster with a node in it for edges to aim at.
#[derive(Clone, Copy)]
pub struct Anchor {
    node: usize,
    cluster: Option<usize>,
}

/// The first and the last anchor of a row of nodes and clusters.
pub fn ends(anchors: &[[Anchor; 2]]) -> Option<[Anchor; 2]> {
    Some([anchors.first()?[0], anchors.last()?[1]])
}

/// Lines of any text as one label.
fn label(lines: &[&str]) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        // Graphviz decodes entities.
        '&' => "&amp;".to_owned(),
        _ if character.is_control() => character.escape_default().to_string().replace('\\', "\\\\"),
        _ => character.to_string(),
    };
    let lines: Vec<String> =
        lines.iter().filter(|line| !line.is_empty()).map(|line| line.chars().map(escape).collect()).collect();
    format!("label=\"{}\"", lines.join("\\n"))
}

impl Default for Dot {
    fn default() -> Self {
        let font = "fontname=\"Helvetica\", fontsize=11";
        let text = format!(
            "digraph {{\ngraph [compound=true, labeljust=l, nodesep=0.3, ranksep=0.3, {font}];\n\
             node [shape=box, style=\"rounded,filled\", fillcolor=white, height=0.3, {font}];\nedge [arrowsize=0.7, {font}];\n"
        );
        Self { text, count: 0 }
    }
}

impl Dot {
    fn line(&mut self, line: std::fmt::Arguments) {
        writeln!(self.text, "{line}").expect("a string takes any text");
    }

    pub fn node(&mut self, lines: &[&str], attributes: &str) -> Anchor {
        self.count += 1;
        let node = self.count;
        self.line(format_args!("n{node} [{} {attributes}];", label(lines)));
        Anchor { node, cluster: None }
    }

    /// A box around what `fill` adds. That returns its first and last anchors, if it has any, and so does this.
    pub fn cluster(
        &mut self,
        lines: &[&str],
        colour: &str,
        fill: impl FnOnce(&mut Self) -> Option<[Anchor; 2]>,
    ) -> [Anchor; 2] {
        self.count += 1;
        let cluster = self.count;
        self.line(format_args!(
            "subgraph cluster{cluster} {{\n{}; style=\"rounded,filled\"; fillcolor=\"{colour}\";",
            label(lines)
        ));
        let ends = fill(self).unwrap_or_else(|| [self.node(&[], "shape=point style=invis"); 2]);
        self.text += "}\n";
        ends.map(|anchor| Anchor { cluster: Some(cluster), ..anchor })
    }

    /// A box for each of `arms`, side by side. Returns the anchors of the first.
    pub fn arms<'a, T: 'a>(
        &mut self,
        arms: impl IntoIterator<Item = (&'a str, &'a T)>,
        mut draw: impl FnMut(&mut Self, &T) -> Option<[Anchor; 2]>,
    ) -> Option<[Anchor; 2]> {
        let boxes = arms.into_iter().map(|(heading, arm)| self.cluster(&[heading], BODY, |dot| draw(dot, arm)));
        boxes.reduce(|first, _| first)
    }

    pub fn edge(&mut self, from: Anchor, to: Anchor, text: &str, attributes: &str) {
        let clip = |end: &str, anchor: Anchor| {
            anchor.cluster.map_or(String::new(), |cluster| format!(" {end}=cluster{cluster}"))
        };
        let (label, tail, head) = (label(&[text]), clip("ltail", from), clip("lhead", to));
        self.line(format_args!("n{} -> n{} [{label}{tail}{head} {attributes}];", from.node, to.node));
    }

    pub fn finish(self) -> String {
        self.text + "}\n"
    }
}
