import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Some seconds of formatting, sorting and counting. */
public class Words {
    static int countWords(int round) {
        return IntStream.range(0, 3000)
            .mapToObj(i -> String.format("item %d", i * round % 1000))
            .sorted()
            .collect(Collectors.groupingBy(String::toUpperCase, Collectors.counting()))
            .size();
    }

    public static void main(String[] arguments) {
        System.out.println(IntStream.range(1, 1500).map(Words::countWords).sum());
    }
}
