"""python tests/tools/workloads.py NAME: one small step of real work in PyTorch, for a profiler."""

import sys

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

WORDS, WIDTH, LENGTH = 4096, 1024, 512


class ScaledProduct(torch.autograd.Function):
    """A linear layer in fp8: e4m3 forwards, and e5m2 for the gradients."""

    @staticmethod
    def multiply(left, right, left_type):
        factors, scales = [], []
        for factor, dtype in ((left, left_type), (right.T, torch.float8_e4m3fn)):
            scales.append(factor.abs().amax().float().clamp(min=1e-12) / torch.finfo(dtype).max)
            factors.append((factor / scales[-1]).to(dtype).contiguous())
        return torch._scaled_mm(factors[0], factors[1].T, *scales, out_dtype=torch.bfloat16)

    @staticmethod
    def forward(context, inputs, weights):
        context.save_for_backward(inputs, weights)
        return ScaledProduct.multiply(inputs, weights.T, torch.float8_e4m3fn)

    @staticmethod
    def backward(context, gradient):
        inputs, weights = context.saved_tensors
        return (
            ScaledProduct.multiply(gradient, weights, torch.float8_e5m2),
            ScaledProduct.multiply(gradient.T, inputs, torch.float8_e5m2),
        )


class ScaledLinear(nn.Linear):
    def forward(self, inputs):
        return ScaledProduct.apply(inputs, self.weight)


def train(model, inputs, labels):
    with torch.autocast("cuda", torch.bfloat16):
        loss = functional.cross_entropy(model(inputs).flatten(0, -2), labels.flatten())
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1)
    torch.optim.AdamW(model.parameters(), fused=True).step()


def bf16():
    layer = nn.TransformerEncoderLayer(WIDTH, 8, activation="gelu", batch_first=True)
    model = nn.Sequential(nn.Embedding(WORDS, WIDTH), layer, nn.Linear(WIDTH, WORDS))
    tokens = torch.randint(WORDS, (8, LENGTH))
    train(model.cuda(), tokens.cuda(), tokens.roll(1).cuda())


def fp8():
    model = nn.Sequential(nn.RMSNorm(WIDTH), ScaledLinear(WIDTH, WORDS, bias=False), nn.SiLU())
    inputs = torch.randn(4096, WIDTH, dtype=torch.bfloat16)
    train(model.bfloat16().cuda(), inputs.cuda(), torch.randint(WORDS, (4096,)).cuda())


def attention():
    backends = SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION
    for backend in (*backends, SDPBackend.EFFICIENT_ATTENTION):
        qkv = torch.randn(3, 2, 8, LENGTH, 128, dtype=torch.float16).cuda().requires_grad_()
        with sdpa_kernel(backend):
            out = functional.scaled_dot_product_attention(*qkv, dropout_p=0.1, is_causal=True)
        out.backward(out)


def convolution():
    layers = [nn.Conv2d(3, 64, 7, 2), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(3, 2)]
    layers += [nn.Conv2d(64, 256, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    model = nn.Sequential(*layers).to(memory_format=torch.channels_last)
    images = torch.randn(32, 3, 224, 224).to(memory_format=torch.channels_last)
    train(model.cuda(), images.cuda(), torch.randint(256, (32,)).cuda())


def sampling():
    """The end of a step of inference, from weights in int8."""
    weights = torch.randint(-128, 128, (8 * WORDS, WIDTH), dtype=torch.int8).cuda()
    logits = torch._int_mm(weights[:32], weights.T).half().clamp(-9, 9)
    chances, _ = logits.topk(256).values.float().softmax(-1).sort(descending=True)
    torch.multinomial(chances * (chances.cumsum(-1) < 0.9), 1)


def science():
    matrix = torch.randn(512, 512, dtype=torch.float64).cuda()
    factor = torch.linalg.cholesky(matrix @ matrix.T)
    torch.fft.fft2(factor.sin().erf()).abs().log1p().sum()


WORKLOADS = {work.__name__: work for work in (bf16, fp8, attention, convolution, sampling, science)}

if __name__ == "__main__":
    WORKLOADS[sys.argv[1]]()
    torch.cuda.synchronize()
