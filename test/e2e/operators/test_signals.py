"""Fourier transforms, against NumPy."""

import numpy as np
import pytest
from harness import Graph, compile_model, refusal, run_pack


def parts(values):
    return np.float32(np.stack([values.real, values.imag], -1))


def test_long_transforms_are_split_and_lengths_crop_or_pad(check):
    g = Graph(opset=20)
    real, waves = g.normal(2, 3000), g.normal(2, 600) + 1j * g.normal(2, 600)
    x, z = g.input(real[..., None]), g.input(parts(waves))
    cases = {
        g.DFT(x, g.const(2 * 521, np.int64), onesided=1): parts(np.fft.rfft(real, 2 * 521)),
        g.DFT(z, g.const(1024, np.int64), inverse=1): parts(np.fft.ifft(waves, 1024)),
        g.DFT(z, inverse=1, onesided=1): np.float32(np.fft.irfft(waves))[..., None],
        g.DFT(z, g.const(7, np.int64), g.const(0, np.int64), inverse=1, onesided=1): np.float32(
            np.fft.irfft(waves, 7, axis=0)
        )[..., None],
    }
    check(g, *cases, expected=list(cases.values()), atol=2e-4)


def test_transforms_follow_a_symbolic_length(tmp_path, variants):
    g = Graph()
    x = g.input(g.normal(2, 50, 1), declared=["batch", "length", 1])
    window = g.HannWindow(g.const(40, np.int64))
    pack = compile_model(g.model(g.STFT(x, g.const(16, np.int64), window), g.DFT(x)), tmp_path)
    for variant, length in zip(variants, (301, 40, 77), strict=False):
        signal = g.normal(3, length)
        frames = np.lib.stride_tricks.sliding_window_view(signal, 40, axis=1)[:, ::16]
        short, whole = run_pack(pack, [signal[..., None]], 2, "--variant", variant)
        np.testing.assert_allclose(short, parts(np.fft.rfft(frames * np.hanning(41)[:40])), 0, 1e-4)
        np.testing.assert_allclose(whole, parts(np.fft.fft(signal)), 0, 1e-4)
        # A stray sign here would turn a phase of pi into -pi.
        assert not short[:, :, (0, -1), 1].any()


def test_mel_filters_are_the_same_from_constants_and_from_data(check):
    g = Graph()
    sizes = [g.const(size, np.int64) for size in (80, 400, 16000)]
    edges = np.float32([20, 7600])
    check(g, *(g.MelWeightMatrix(*sizes, *map(make, edges)) for make in (g.const, g.input)))


def test_a_long_prime_length_takes_the_chirp_up_to_its_limit(tmp_path, check):
    g = Graph()
    x = g.normal(1, 4099, 1)
    bins = np.fft.fft(x[..., 0].astype(float))
    want = np.stack([bins.real, bins.imag], -1).astype(np.float32)
    check(g, g.DFT(g.input(x)), expected=[want], atol=2e-3)
    g = Graph()
    assert "at most 2^21" in refusal(g.model(g.DFT(g.random(1, 2097169, 1))), tmp_path)


def test_a_real_signal_needs_no_last_axis(check):
    g = Graph()
    signal, step, length = g.random(2, 50), g.const(7, np.int64), g.const(16, np.int64)
    check(g, g.STFT(signal, step, g.weight(16), length), atol=1e-4)


@pytest.mark.parametrize(("parts", "inverse"), [(1, 0), (2, 1)])
def test_a_symbolic_length_has_no_small_limit(tmp_path, variants, parts, inverse):
    g = Graph(20)
    x = g.input(g.normal(2, 5, parts), declared=[2, "t", parts])
    pack = compile_model(g.model(g.DFT(x, inverse=inverse)), tmp_path)
    for length in 1, 100, 8009:
        signal = g.normal(2, length, parts)
        want = (np.fft.ifft if inverse else np.fft.fft)(signal @ [1, 1j][:parts])
        for variant in variants:
            [got] = run_pack(pack, [signal], 1, "--variant", variant)
            assert np.abs(got @ [1, 1j] - want).max() < 1e-5 * np.abs(want).max(), (variant, length)


def test_a_steady_signal_has_a_phase_in_every_bin_as_in_onnx_runtime(check):
    """PyTorch exports `angle` as the arc tangent of a quotient, which is NaN for a bin of zero."""
    g = Graph()
    levels = g.input(g.normal(3000, 1).repeat(20, 1))
    bins = g.STFT(levels, g.const(5, np.int64), g.const(np.hanning(21)[:-1], np.float32))
    real, imaginary = g.Split(bins, axis=-1, num_outputs=2, outputs=2)
    check(g, g.IsNaN(g.Atan(g.Div(imaginary, real))), bins, atol=1e-4)
