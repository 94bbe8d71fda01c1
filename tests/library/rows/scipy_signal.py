import numpy as np
from scipy import signal

from tests.library.rows.table import LONG, WIDE, M, V, refused, same, smooth
from tests.support.releases import since

SOS = signal.butter(3, 0.3, output="sos")
B, A = signal.sos2tf(SOS)

smooth(lambda b, a, x: (signal.lfilter(b, a, x),), (V, 2 * A, LONG))
same(lambda x: (signal.sosfilt(SOS, x, zi=signal.sosfilt_zi(SOS)), signal.lfilter_zi(B, A)), LONG)
same(lambda x: (signal.filtfilt(B, A, x), signal.sosfiltfilt(SOS, x)), LONG)
smooth(lambda a, b: (signal.convolve(a, b), signal.fftconvolve(a, b, "same")), (LONG, V))
same(
    lambda a, b: (
        *(signal.correlate(a, b, "valid"), signal.oaconvolve(a, b)),
        *(signal.convolve2d(a, b, "same"), signal.correlate2d(a, b, "same", "symm")),
    ),
    (WIDE, M),
)
same(lambda x: (signal.savgol_filter(x, 7, 2), signal.detrend(x), signal.hilbert(x)), LONG)
same(lambda b, sos: (signal.freqz(b, A, 8), signal.sosfreqz(sos)), (B, SOS))
HAS_FREQZ_SOS = since("scipy", 1, 15, "freqz_sos")
same(lambda sos: signal.freqz_sos(sos, V), SOS, marks=HAS_FREQZ_SOS)
smooth(lambda sos: (abs(signal.freqz_sos(sos / sos[:, 3:4], V)[1]),), SOS, marks=HAS_FREQZ_SOS)
refused(
    lambda a: signal.filtfilt(B, A, a, method="gust"),
    lambda a: signal.detrend(a, overwrite_data=True),
    lambda a: signal.convolve(a > 0, np.eye(2, dtype=int)),
)
