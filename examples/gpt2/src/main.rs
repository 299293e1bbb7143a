//! GPT-2 at batch size 1, with all of a generation in one launch.

mod checkpoint;
#[path = "../../common/mod.rs"]
mod common;
mod config;
mod decoder;
mod files;
mod model;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use checkpoint::Checkpoint;
use config::Config;
use cuda_graph::f16;
use decoder::{Decoder, Request};
use model::Model;
use serde_json::json;
use tokenizers::{DecodeOptions, EncodeOptions, Tokenizer};

/// Continues a text with GPT-2, and prints it as it is generated.
#[derive(clap::Parser)]
struct Arguments {
    /// The text to continue.
    #[arg(long, default_value = "A graph of small kernels runs faster when", allow_hyphen_values = true)]
    prompt: String,
    /// The most new tokens. The end of the text, or of the model's context, comes first.
    #[arg(long, default_value_t = 32)]
    tokens: u32,
    /// A name on the Hugging Face hub, or a folder with config.json, tokenizer.json and model.safetensors.
    #[arg(long, default_value = "openai-community/gpt2")]
    model: String,
    /// How the device holds the weights and the key-value cache.
    #[arg(long, value_enum, default_value = "f16")]
    weights: Weights,
    /// Sample at this temperature. With 0, the likeliest token is taken.
    #[arg(long, default_value = "0", value_parser = common::non_negative)]
    temperature: f64,
    /// The same seed gives the same sample, on any device.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Write the logits of the last new token here, as a JSON list.
    #[arg(long, value_name = "FILE")]
    logits: Option<PathBuf>,
    #[command(flatten)]
    options: common::Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Weights {
    F16,
    F32,
}

fn main() -> std::process::ExitCode {
    common::main(run)
}

fn run(arguments: Arguments) -> Result<()> {
    let config = read(&arguments.model, "config.json", Config::read)?;
    let tokenizer = read(&arguments.model, "tokenizer.json", |path| {
        tokenizers::from_str(&read_text(path)?).map_err(|error| anyhow!(error))
    })?;
    let (sizes, prompt) = (config.sizes(), encode(&arguments.prompt, &tokenizer, &config)?);
    let request = Request {
        prompt: &prompt,
        tokens: arguments.tokens.min((sizes.positions + 1 - prompt.len()) as u32),
        end_of_text: config.eos_token_id,
        temperature: (arguments.temperature as f32).min(1e30),
        seed: arguments.seed,
    };

    let device = arguments.options.device()?;
    let (sender, receiver) = device.channel()?;
    macro_rules! build {
        ($weight:ty) => {{
            let load = |path: &Path| Model::<$weight>::load(&device, sizes, &mut Checkpoint::open(path)?);
            let mut decoder = Decoder::new(&device, read(&arguments.model, "model.safetensors", load)?)?;
            (decoder.generate(request, &sender)?, decoder.logits)
        }};
    }
    let (graph, logits) = match arguments.weights {
        Weights::F16 => build!(f16),
        Weights::F32 => build!(f32),
    };
    let mut executable = arguments.options.instantiate(&graph, &device)?;

    let start = std::time::Instant::now();
    let launch = executable.launch()?;
    let mut tokens = Vec::new();
    let arrivals = launch.receive(&receiver).inspect(|&token| tokens.push(token));
    match arguments.options.json {
        true => arrivals.for_each(drop),
        false => print(&arguments.prompt, arrivals, &tokenizer).inspect_err(|_| launch.cancel())?,
    }
    launch.wait()?;
    let microseconds = start.elapsed().as_micros();

    if tokens.len() == request.tokens as usize && request.tokens < arguments.tokens {
        eprintln!("stopped after {} tokens: the model's context of {} is full", tokens.len(), sizes.positions);
    }
    if let Some(path) = &arguments.logits {
        std::fs::write(path, json!(logits.to_vec()?).to_string())
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    if arguments.options.json {
        let text = decode(&tokens, &tokenizer)?;
        arguments.options.report(&device, json!({ "tokens": tokens, "text": text, "microseconds": microseconds }))?;
    }
    Ok(())
}

/// Makes something of the file `name` of `model`.
fn read<R>(model: &str, name: &str, make: impl FnOnce(&Path) -> Result<R>) -> Result<R> {
    let path = files::fetch(model, name)?;
    make(&path).with_context(|| format!("cannot use {}", path.display()))
}

fn read_text(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&std::fs::read(path)?).0.into_owned())
}

fn encode(text: &str, tokenizer: &Tokenizer, config: &Config) -> Result<Vec<u32>> {
    let encodings = tokenizer.encode(text, &EncodeOptions::default().without_truncation().without_padding()).wait();
    let (mut prompt, sizes) = (encodings.map_err(|error| anyhow!(error))?[0].ids().to_vec(), config.sizes());
    if prompt.is_empty() {
        prompt.push(config.bos_token_id.context("the prompt is empty, and the model has no token to begin a text")?);
    }
    let (len, context) = (prompt.len(), sizes.positions);
    ensure!(len <= context, "the prompt has {len} tokens, and the model's context holds {context}");
    ensure!(
        prompt.iter().all(|&token| (token as usize) < sizes.vocabulary),
        "the tokenizer gives tokens beyond the model's vocabulary of {}",
        sizes.vocabulary
    );
    Ok(prompt)
}

fn decode(tokens: &[u32], tokenizer: &Tokenizer) -> Result<String> {
    tokenizer.decode(tokens, &DecodeOptions::default()).map_err(|error| anyhow!(error))
}

/// Prints each character as soon as its last token has arrived.
fn print(prompt: &str, tokens: impl Iterator<Item = u32>, tokenizer: &Tokenizer) -> Result<()> {
    let (mut out, mut stream) =
        (std::io::stdout().lock(), tokenizer.decode_stream(Vec::new(), DecodeOptions::default()));
    let (mut all, mut printed) = (Vec::new(), 0);
    write!(out, "{prompt}")?;
    out.flush()?;
    for token in tokens {
        let text = stream.step(&[token]).map_err(|error| anyhow!(error))?.unwrap_or_default();
        write!(out, "{text}")?;
        out.flush()?;
        all.push(token);
        printed += text.len();
    }
    // The stream holds back a character that is cut off.
    Ok(writeln!(out, "{}", decode(&all, tokenizer)?.get(printed..).unwrap_or_default())?)
}
