//! The model: a BERT encoder, the mean over the tokens, and scaling to length 1.

use crate::weights::Weights;
use plugdock::eager::Tensor;
use plugdock::{Code, Device, Files, Result, Uri};

type Floats = Tensor<f32>;

/// These two are not in the weights' file.
const HEAD_SIZE: i64 = 32;
const EPSILON: f64 = 1e-12;

/// A weight and a bias.
struct Affine(Floats, Floats);

impl Affine {
    /// The file has each matrix with its outputs first.
    fn linear(weights: &Weights, name: &str) -> Result<Self> {
        Ok(Self(
            weights.load(&format!("{name}.weight"), 2)?.transpose(&[])?,
            weights.load(&format!("{name}.bias"), 1)?,
        ))
    }

    fn norm(weights: &Weights, name: &str) -> Result<Self> {
        Ok(Self(
            weights.load(&format!("{name}.LayerNorm.weight"), 1)?,
            weights.load(&format!("{name}.LayerNorm.bias"), 1)?,
        ))
    }

    fn project(&self, x: &Floats) -> Result<Floats> {
        x.gemm(&self.0, &self.1)
    }

    fn normalize(&self, x: &Floats) -> Result<Floats> {
        x.layer_norm(&self.0, &self.1, EPSILON)
    }
}

struct Layer {
    query: Affine,
    key: Affine,
    value: Affine,
    mix: Affine,
    mix_norm: Affine,
    widen: Affine,
    narrow: Affine,
    output_norm: Affine,
}

impl Layer {
    fn load(weights: &Weights, prefix: &str, device: &Device) -> Result<Self> {
        let linear = |name| Affine::linear(weights, &format!("{prefix}.{name}"));
        let norm = |name| Affine::norm(weights, &format!("{prefix}.{name}"));
        // Scaling the queries' weights once spares scaling the scores each time.
        let (query, scale) = (
            linear("attention.self.query")?,
            Tensor::scalar(device, (HEAD_SIZE as f32).sqrt().recip())?,
        );
        Ok(Self {
            query: Affine(query.0.mul(&scale)?, query.1.mul(&scale)?),
            key: linear("attention.self.key")?,
            value: linear("attention.self.value")?,
            mix: linear("attention.output.dense")?,
            mix_norm: norm("attention.output")?,
            widen: linear("intermediate.dense")?,
            narrow: linear("output.dense")?,
            output_norm: norm("output")?,
        })
    }

    fn attend(
        &self,
        x: &Floats,
        [sentences, len]: [i64; 2],
        padding: Option<&Floats>,
    ) -> Result<Floats> {
        let heads = |affine: &Affine, order: &[i64]| {
            affine.project(x)?.reshape(&[sentences, len, -1, HEAD_SIZE])?.transpose(order)
        };
        let mut scores =
            heads(&self.query, &[0, 2, 1, 3])?.matmul(&heads(&self.key, &[0, 2, 3, 1])?)?;
        if let Some(padding) = padding {
            scores = scores.add(padding)?;
        }
        let attended = scores.softmax(-1)?.matmul(&heads(&self.value, &[0, 2, 1, 3])?)?;
        drop(scores);
        self.mix.project(&attended.transpose(&[0, 2, 1, 3])?.reshape(&[sentences * len, -1])?)
    }

    /// `x` has a row for each token of each sentence.
    fn apply(&self, x: &Floats, sizes: [i64; 2], padding: Option<&Floats>) -> Result<Floats> {
        let x = self.mix_norm.normalize(&self.attend(x, sizes, padding)?.add(x)?)?;
        self.output_norm.normalize(&self.narrow.project(&self.widen.project(&x)?.gelu()?)?.add(&x)?)
    }
}

/// The weights, on a device.
pub struct Encoder {
    device: Device,
    words: Floats,
    positions: Floats,
    norm: Affine,
    layers: Vec<Layer>,
}

impl Encoder {
    /// Streams the safetensors file at `uri` onto `device`.
    pub fn load(files: &Files, uri: &Uri, device: &Device) -> Result<Self> {
        let _scope = device.scope();
        let load = || {
            let weights = Weights::open(files, uri, device)?;
            let table = |name| weights.load(&format!("embeddings.{name}_embeddings.weight"), 2);
            let prefixes = (0..).map(|index| format!("encoder.layer.{index}"));
            let prefixes =
                prefixes.take_while(|prefix| weights.has(&format!("{prefix}.output.dense.weight")));
            Ok(Self {
                device: device.clone(),
                words: table("word")?,
                // A sentence on its own has only tokens of type 0.
                positions: table("position")?.add(&table("token_type")?.slice(0, 0, 1)?)?,
                norm: Affine::norm(&weights, "embeddings")?,
                layers: prefixes
                    .map(|prefix| Layer::load(&weights, &prefix, device))
                    .collect::<Result<_>>()?,
            })
        };
        load().map_err(|error: plugdock::Error| {
            error.context(format_args!("cannot load the model {uri}"))
        })
    }

    /// A row of length 1 for each sentence, given as its tokens.
    pub fn embed(&self, sentences: &[Vec<i64>]) -> Result<Floats> {
        if sentences.is_empty() || sentences.iter().any(Vec::is_empty) {
            return Err(Code::InvalidArgument
                .because("there must be a sentence, and each must have a token"));
        }
        let (device, _scope) = (&self.device, self.device.scope());
        let (count, len) = (sentences.len(), sentences.iter().map(Vec::len).max().unwrap_or(0));
        let slots = sentences.iter().flat_map(|tokens| (0..len).map(|at| tokens.get(at)));
        let tokens: Vec<_> = slots.clone().map(|token| token.copied().unwrap_or(0)).collect();
        let mask = |shape: &[usize], real: f32, padded: f32| {
            Tensor::new(
                device,
                shape,
                &slots.clone().map(|token| token.map_or(padded, |_| real)).collect::<Vec<_>>(),
            )
        };
        let is_padded = sentences.iter().any(|tokens| tokens.len() < len);
        let padding =
            is_padded.then(|| mask(&[count, 1, 1, len], 0.0, f32::NEG_INFINITY)).transpose()?;

        let (tokens, sizes) =
            (Tensor::new(device, &[count, len], &tokens)?, [count as i64, len as i64]);
        let x = self.words.gather(&tokens, 0)?.add(&self.positions.slice(0, 0, sizes[1])?)?;
        let x = self.norm.normalize(&x.reshape(&[sizes[0] * sizes[1], -1])?)?;
        let x =
            self.layers.iter().try_fold(x, |x, layer| layer.apply(&x, sizes, padding.as_ref()))?;
        // The sum points the same way as the mean.
        let sums = mask(&[count, 1, len], 1.0, 0.0)?
            .matmul(&x.reshape(&[sizes[0], sizes[1], -1])?)?
            .reshape(&[sizes[0], -1])?;
        sums.div(&sums.mul(&sums)?.sum(&[1], true)?.sqrt()?)
    }
}
