/* Total store order, as on x86: each thread's stores wait in a queue that only it can see.
 * Define THREADS and WORDS first. The threads must be the processes numbered from 0. */

byte memory[WORDS];
chan buffer[THREADS] = [4] of { byte, byte };

typedef Buffered { byte count[WORDS]; byte newest[WORDS] };
Buffered buffered[THREADS];

#define load(word) (buffered[_pid].count[word] > 0 -> buffered[_pid].newest[word] : memory[word])

inline store(word, value) {
  atomic {
    buffer[_pid]!word, value;
    buffered[_pid].count[word]++;
    buffered[_pid].newest[word] = value
  }
}

/* As a statement, this waits until the thread's stores have reached memory. */
#define drained(thread) (len(buffer[thread]) == 0)

/* A full fence. A locked instruction is an atomic step that begins with one. */
#define fence drained(_pid)

proctype Drain(byte thread) {
  byte word, value;
  do
  :: d_step {
       buffer[thread]?word, value;
       memory[word] = value;
       buffered[thread].count[word]--;
       /* Dead values are zeroed, here and in the models, so that equal states compare equal. */
       if
       :: buffered[thread].count[word] == 0 -> buffered[thread].newest[word] = 0
       :: else
       fi;
       word = 0;
       value = 0
     }
  od
}

inline start_draining() {
  byte thread;
  atomic { for (thread : 0 .. THREADS - 1) { run Drain(thread) } }
}
